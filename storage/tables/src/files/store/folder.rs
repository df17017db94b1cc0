//! A store in a folder, through the `Disk` seam.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use fulmar_raft::{Disk, blocking, file_error, require_space};
use fulmar_types::Result;

#[derive(Clone)]
pub(super) struct Folder {
    pub disk: Arc<dyn Disk>,
    pub path: Arc<Path>,
    reserved_bytes: u64,
}

impl Folder {
    pub fn new(disk: Arc<dyn Disk>, path: &Path, reserved_bytes: u64) -> Self {
        Self { disk, path: path.into(), reserved_bytes }
    }

    /// Its name is synced even if it exists, since its creator may have died before that.
    pub fn create(&self) -> Result<()> {
        self.disk.create_dir(&self.path).map_err(|error| file_error("create directory", &self.path, &error))?;
        self.sync_dir(&self.path.join(".."))
    }

    pub fn require_space(&self, bytes: u64) -> Result<()> {
        require_space(&*self.disk, &self.path, bytes.saturating_add(self.reserved_bytes))
    }

    pub async fn list(&self) -> Result<Vec<String>> {
        let Self { disk, path, .. } = self.clone();
        blocking(move || disk.list(&path).map_err(|error| file_error("read directory", &path, &error))).await
    }

    pub async fn put(&self, name: &str, bytes: Bytes) -> Result<()> {
        self.require_space(bytes.len() as u64)?;
        let (folder, path) = (self.clone(), self.path.join(name));
        blocking(move || {
            folder.write_synced(&path, &bytes)?;
            folder.sync_dir(&folder.path)
        })
        .await
    }

    /// The file appears whole or not at all.
    pub async fn put_through(&self, draft: &str, name: &str, bytes: Bytes) -> Result<()> {
        self.require_space(bytes.len() as u64)?;
        let (folder, draft, path) = (self.clone(), self.path.join(draft), self.path.join(name));
        blocking(move || {
            folder.write_synced(&draft, &bytes).inspect_err(|_| _ = folder.disk.remove(&draft))?;
            folder.disk.rename(&draft, &path).map_err(|error| file_error("rename file", &draft, &error))?;
            folder.sync_dir(&folder.path)
        })
        .await
    }

    /// Writes a small file whole or not at all. Unless it may `replace` one, a file that exists is left as it is.
    pub async fn put_atomically(&self, name: &str, bytes: Bytes, replace: bool) -> Result<()> {
        let (folder, path) = (self.clone(), self.path.join(name));
        blocking(move || {
            let disk = &folder.disk;
            let _lock = disk.lock(&folder.path).map_err(|error| file_error("lock directory", &folder.path, &error))?;
            match disk.size(&path) {
                Ok(_) if !replace => return Ok(()),
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    return Err(file_error("open file", &path, &error));
                }
                _ => {}
            }
            let draft = path.with_extension("new");
            folder.write_synced(&draft, &bytes)?;
            disk.rename(&draft, &path).map_err(|error| file_error("rename file", &draft, &error))?;
            folder.sync_dir(&folder.path)
        })
        .await
    }

    /// Makes durable what an earlier process wrote and may not have synced.
    pub async fn sync(&self, name: &str) -> Result<()> {
        let folder = self.path.clone();
        self.on_file("fsync file", name, move |disk, path| {
            disk.open(path)?.sync().and_then(|()| disk.sync_dir(&folder))
        })
        .await
    }

    pub async fn get(&self, name: &str, range: Range<u64>) -> Result<Bytes> {
        self.on_file("read file", name, move |disk, path| disk.read_range(path, range).map(Bytes::from)).await
    }

    pub async fn get_ranges(&self, name: &str, ranges: Vec<Range<u64>>) -> Result<Vec<Bytes>> {
        self.on_file("read file", name, move |disk, path| {
            ranges.into_iter().map(|range| disk.read_range(path, range).map(Bytes::from)).collect()
        })
        .await
    }

    pub async fn size(&self, name: &str) -> Result<u64> {
        self.on_file("open file", name, |disk, path| disk.size(path)).await
    }

    pub async fn delete(&self, name: &str) -> Result<()> {
        let remove = |disk: &dyn Disk, path: &Path| match disk.remove(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        };
        self.on_file("remove file", name, remove).await
    }

    fn write_synced(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let mut file = self.disk.create(path).map_err(|error| file_error("create file", path, &error))?;
        file.write_at(0, bytes).map_err(|error| file_error("write file", path, &error))?;
        file.sync().map_err(|error| file_error("fsync file", path, &error))
    }

    pub fn sync_dir(&self, path: &Path) -> Result<()> {
        self.disk.sync_dir(path).map_err(|error| file_error("fsync directory", path, &error))
    }

    async fn on_file<T: Send + 'static>(
        &self,
        action: &'static str,
        name: &str,
        work: impl FnOnce(&dyn Disk, &Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (disk, path) = (self.disk.clone(), self.path.join(name));
        blocking(move || work(&*disk, &path).map_err(|error| file_error(action, &path, &error))).await
    }
}
