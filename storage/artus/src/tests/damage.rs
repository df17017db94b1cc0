//! Damage is an error, and never a panic.

use bytes::Bytes;
use fulmar_types::{CompareOp, SqlState, Test};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::bytes_of;
use super::format::VERSION_3;
use crate::{Column, ColumnEntry, Header, KeyFilter, Piece, inspect};

#[test]
fn any_flipped_byte_fails_the_read_that_takes_it() {
    let header = Header::parse(VERSION_3).unwrap();
    let holds = |piece: &Piece, at: usize| piece.range().contains(&(at as u64));
    for at in 0..VERSION_3.len() {
        let mut file = VERSION_3.to_vec();
        file[at] ^= 1 << (at % 8);
        let file = Bytes::from(file);
        let column = header.columns.iter().find(|entry| holds(&entry.piece, at));
        let error = match (column, header.key_filters.iter().find(|entry| holds(&entry.piece, at))) {
            (Some(entry), _) => Column::parse(entry, bytes_of(&file, &entry.piece)).err(),
            (_, Some(entry)) => KeyFilter::parse(&entry.piece, &bytes_of(&file, &entry.piece)).err(),
            _ => Header::parse(&file).err(),
        };
        assert_eq!(error.map(|error| error.state()), Some(SqlState::DataCorrupted), "byte {at}");
    }
}

#[test]
fn a_file_of_another_length_is_refused() {
    let shorter = [0, 15, 16, 100, VERSION_3.len() / 2, VERSION_3.len() - 1].map(|length| VERSION_3[..length].to_vec());
    for file in shorter.into_iter().chain([[VERSION_3, &[0]].concat()]) {
        assert_eq!(inspect(file.into()).unwrap_err().state(), SqlState::DataCorrupted);
    }
}

/// As if a faulty writer had put a good checksum on bad bytes.
#[test]
fn whatever_parses_can_be_read() {
    let (file, mut rng) = (Bytes::from_static(VERSION_3), StdRng::seed_from_u64(1));
    let (mut refused, mut read) = (0, 0);
    for entry in Header::parse(&file).unwrap().columns {
        for _ in 0..100 {
            let mut bytes = bytes_of(&file, &entry.piece).to_vec();
            // Tags and lengths are mostly near the start.
            let reach = if rng.random() { bytes.len() } else { bytes.len().min(80) };
            bytes[rng.random_range(0..reach)] = [0, 255, rng.random_range(1..7), rng.random()][rng.random_range(0..4)];
            let entry = ColumnEntry { piece: Piece::of(&bytes), ..entry.clone() };
            let Ok(column) = Column::parse(&entry, bytes.into()) else {
                refused += 1;
                continue;
            };
            let rows = 0..column.rows();
            column.read(rows.clone(), None).to_data().validate_full().unwrap();
            column.read_loose(rows.clone(), Some(&[7, 1099])).to_data().validate_full().unwrap();
            let value = column.get(407);
            column.equal_range(rows.clone(), &value);
            if !value.is_null() {
                column.filter(&column.prepare(&Test::compare(CompareOp::NotEq, value)), rows, &mut [u64::MAX; 18]);
            }
            read += 1;
        }
    }
    assert!(refused > 100 && read > 100, "{refused} refused, {read} read");
}
