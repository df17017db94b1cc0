//! Verifies every byte of a file, and says what is in it.

use std::fmt;

use bytes::Bytes;
use fulmar_types::{Result, Style, Type, Value, write_text};

use crate::header::key_order_column;
use crate::layout::{damaged, ensure};
use crate::{
    BLOCK_ROWS, Column, ColumnEntry, FORMAT_VERSION, Header, InvertedIndex, KeyFilter, PageSums, Piece, ROW_ID_COLUMN,
    RowIds, VERSION_COLUMN,
};

#[derive(Clone, Debug)]
pub struct Report {
    pub bytes: usize,
    pub header: Header,
    /// The cascade of each of the header's columns.
    pub encodings: Vec<String>,
    /// What each of the header's indexes holds.
    pub indexes: Vec<String>,
    /// The same for each one's children.
    pub child_encodings: Vec<Vec<String>>,
}

pub fn inspect(file: Bytes) -> Result<Report> {
    let header = Header::parse(&file)?;
    let mut end = Header::length(&file)?;
    let mut bytes_of = |piece: &Piece| -> Result<Bytes> {
        let range = piece.range();
        end = Some(range.end as usize)
            .filter(|&end| end <= file.len())
            .ok_or_else(|| damaged("the file is cut short"))?;
        Ok(file.slice(range.start as usize..end))
    };
    let encoding = |entry: &ColumnEntry| {
        let column = Column::parse(entry, bytes_of(&entry.piece)?)?;
        let children = (0..).map_while(|number| column.child(number)).map(|child| child.encoding());
        Ok((column.encoding(), children.collect::<Vec<_>>()))
    };
    let (encodings, child_encodings) = header.columns.iter().map(encoding).collect::<Result<_>>()?;
    for entry in &header.key_filters {
        KeyFilter::parse(&entry.piece, &bytes_of(&entry.piece)?)?;
    }
    let mut indexes = Vec::new();
    for entry in &header.indexes {
        indexes.push(InvertedIndex::parse(entry, bytes_of(&entry.piece)?, header.rows)?.describe());
    }
    let pieces = header.columns.iter().map(|entry| &entry.piece);
    let pieces = pieces.chain(header.key_filters.iter().map(|entry| &entry.piece));
    let pieces = pieces.chain(header.indexes.iter().map(|entry| &entry.piece));
    let pieces = pieces.map(&mut bytes_of).collect::<Result<Vec<_>>>()?;
    let sums = bytes_of(&header.page_sums)?;
    header.page_sums.verify(&sums)?;
    ensure(sums == PageSums::encode(pieces.iter().map(|piece| &piece[..])), "page checksum mismatch")?;
    ensure(end == file.len(), "bytes follow the last piece")?;
    Ok(Report { bytes: file.len(), header, indexes, encodings, child_encodings })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Header { rows, row_ids, sort_by, columns, key_filters, .. } = &self.header;
        writeln!(f, "Artus version {FORMAT_VERSION}: {rows} rows, {} bytes, all checksums match", self.bytes)?;
        match row_ids {
            RowIds::Assigned => writeln!(f, "row ids:    consecutive, from a base in the catalog")?,
            RowIds::Base(base) => writeln!(f, "row ids:    consecutive, from {base}")?,
            RowIds::Column => writeln!(f, "row ids:    stored")?,
        }
        writeln!(f, "sorted by:  {}", names(sort_by))?;
        writeln!(f, "zone maps:  each column, and each of its {} blocks", rows.div_ceil(BLOCK_ROWS))?;
        for entry in key_filters {
            writeln!(f, "key filter: {} ({} bytes)", names(&entry.columns), entry.piece.bytes())?;
        }
        if key_filters.is_empty() {
            writeln!(f, "key filter: none")?;
        }
        for (entry, contents) in self.header.indexes.iter().zip(&self.indexes) {
            writeln!(f, "inverted index: {} ({} bytes), {contents}", names(&[entry.column]), entry.piece.bytes())?;
        }
        for ((entry, encoding), children) in columns.iter().zip(&self.encodings).zip(&self.child_encodings) {
            let ordered = key_filters.iter().enumerate().find(|&(n, _)| key_order_column(n) == entry.id);
            let name =
                ordered.map_or_else(|| names(&[entry.id]), |(_, key)| format!("order by {}", names(&key.columns)));
            writeln!(f)?;
            describe(f, "", &name, entry, encoding)?;
            for (child, encoding) in entry.children().zip(children) {
                let name = entry.shreds.as_ref().map(|shreds| shreds.name(child.id as usize));
                describe(f, "  ", &name.unwrap_or_default(), &child, encoding)?;
            }
        }
        Ok(())
    }
}

fn describe(f: &mut fmt::Formatter<'_>, indent: &str, name: &str, entry: &ColumnEntry, encoding: &str) -> fmt::Result {
    let ColumnEntry { ty, zone, piece, .. } = entry;
    let bits = 8.0 * piece.bytes() as f64 / zone.rows.max(1) as f64;
    writeln!(f, "{indent}{name}: {ty}, {} bytes, {bits:.2} bits a row", piece.bytes())?;
    writeln!(f, "{indent}  {encoding}")?;
    let (min, max) = (bound(&zone.min, *ty), bound(&zone.max, *ty));
    writeln!(f, "{indent}  {} nulls, about {} distinct, from {min} to {max}", zone.nulls, zone.distinct)
}

fn names(ids: &[u32]) -> String {
    let name = |&id| match id {
        ROW_ID_COLUMN => "row id".into(),
        VERSION_COLUMN => "version".into(),
        _ => format!("column {id}"),
    };
    if ids.is_empty() { "nothing".into() } else { ids.iter().map(name).collect::<Vec<_>>().join(", ") }
}

fn bound(value: &Value, ty: Type) -> String {
    match value {
        Value::Null => "?".into(),
        Value::Text(text) => format!("{text:?}"),
        _ => {
            let mut text = Vec::new();
            write_text(value, ty, &Style::default(), &mut text);
            String::from_utf8_lossy(&text).into()
        }
    }
}
