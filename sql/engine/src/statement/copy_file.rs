//! COPY with a file on the server, which stands in for the client of an ordinary COPY.

use std::io::{self, Read};

use fulmar_types::{Error, Result, SqlState};
use tokio::fs::File;
use tokio::io::AsyncWriteExt;

use super::{CopyIn, CopyOut, Outcome, Response};
use crate::{Session, Tag};

const PIECE_BYTES: usize = 1 << 20;

impl Session {
    pub(super) async fn copy_with_file(&mut self, path: &str, copy: Outcome) -> Result<Tag> {
        match copy {
            Outcome::Other(Response::CopyIn(copy)) => self.read_file(path, *copy).await,
            Outcome::Other(Response::CopyOut(copy)) => self.write_file(path, *copy).await,
            _ => Err(Error::internal("a statement other than COPY names a file")),
        }
    }

    async fn read_file(&mut self, path: &str, mut copy: CopyIn) -> Result<Tag> {
        let failed = |error| file_error("read", path, &error);
        refuse_special(path).await?;
        // Tokio's own file would copy each piece once more.
        let (mut file, mut piece) = (File::open(path).await.map_err(failed)?.into_std().await, vec![0; PIECE_BYTES]);
        loop {
            let read = self.engine.workers.compute(move || Ok((file.read(&mut piece), file, piece)));
            let outcome;
            (outcome, file, piece) = self.interrupts.guard(read).await?;
            let length = outcome.map_err(failed)?;
            if length == 0 {
                return self.copy_done(copy).await;
            }
            self.copy_data(&mut copy, &piece[..length]).await?;
        }
    }

    async fn write_file(&mut self, path: &str, mut copy: CopyOut) -> Result<Tag> {
        let failed = |error| file_error("write", path, &error);
        refuse_special(path).await?;
        let (mut file, mut bytes, mut written) = (File::create(path).await.map_err(failed)?, Vec::new(), 0);
        copy.writer.header(&mut bytes)?;
        while let Some(chunk) = self.fetch(&mut copy.rows, usize::MAX).await? {
            let batch = chunk.into_batch(&copy.types)?;
            {
                let mut rows = copy.writer.rows(&batch);
                (0..batch.num_rows()).try_for_each(|row| rows.write(row, &mut bytes))?;
            }
            file.write_all(&bytes).await.map_err(failed)?;
            bytes.clear();
            written += batch.num_rows() as u64;
        }
        copy.writer.trailer(&mut bytes);
        file.write_all(&bytes).await.map_err(failed)?;
        file.flush().await.map_err(failed)?;
        Ok(Tag::counting("COPY", written))
    }
}

/// A pipe or a device could hold up a thread for ever.
async fn refuse_special(path: &str) -> Result<()> {
    match tokio::fs::metadata(path).await {
        Ok(found) if !found.is_file() => {
            Err(Error::new(SqlState::WrongObjectType, format!("\"{path}\" is not a regular file")))
        }
        _ => Ok(()),
    }
}

fn file_error(verb: &str, path: &str, error: &io::Error) -> Error {
    let state = match error.kind() {
        io::ErrorKind::NotFound => SqlState::UndefinedFile,
        io::ErrorKind::PermissionDenied => SqlState::InsufficientPrivilege,
        io::ErrorKind::StorageFull => SqlState::DiskFull,
        _ => SqlState::IoError,
    };
    Error::new(state, format!("could not {verb} file \"{path}\": {error}"))
        .hint("The file is on the server. For one on the client, use psql's \\copy.")
}
