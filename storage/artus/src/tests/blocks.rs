//! A block that is read from pages is that block of the whole column.

use bytes::Bytes;
use fulmar_types::{Objective, Result, SqlState, Type, Value, key};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::format::VERSION_3;
use super::generate::{self, TYPES, ordinary};
use super::{ValueAt, bytes_of, contents};
use crate::{
    BLOCK_ROWS, Column, ColumnEntry, Contents, Header, KeyData, KeyFilter, Outline, PAGE_BYTES, PageSums, Pages, Piece,
    Sought, block_rows, inspect, write,
};

/// One column of a file, and how much of it has been read.
pub(super) struct Source {
    file: Bytes,
    pub entry: ColumnEntry,
    sums: PageSums,
    pub read_bytes: usize,
}

impl Source {
    fn of(ty: Type, values: &[Value]) -> Self {
        Self::written_for(Objective::Balanced, ty, values)
    }

    pub fn written_for(objective: Objective, ty: Type, values: &[Value]) -> Self {
        Self::first_of(write(&Contents { objective, ..contents(&[(ty, values.to_vec())]) }).unwrap().bytes)
    }

    fn first_of(file: Bytes) -> Self {
        let header = Header::parse(&file).unwrap();
        let sums = PageSums::parse(&header, &bytes_of(&file, &header.page_sums)).unwrap();
        Self { file, entry: header.columns[0].clone(), sums, read_bytes: 0 }
    }

    /// Starts with no page, and adds only those that are asked for.
    pub fn read<T>(&mut self, attempt: impl Fn(&mut Pages) -> Result<Option<T>>) -> Result<T> {
        let mut pages = Pages::of(self.entry.piece);
        loop {
            if let Some(found) = attempt(&mut pages)? {
                return Ok(found);
            }
            let wanted = pages.wanted(&self.sums)?;
            assert!(!wanted.is_empty());
            for page in wanted {
                self.read_bytes += page.bytes();
                pages.add(&page, bytes_of(&self.file, &page))?;
            }
        }
    }

    pub fn outline(&mut self) -> Result<Outline> {
        let entry = self.entry.clone();
        self.read(|pages| Outline::parse(&entry, true, pages))
    }

    fn all_blocks(&mut self) -> Result<Vec<Column>> {
        let (outline, blocks) = (self.outline()?, (self.entry.zone.rows as usize).div_ceil(BLOCK_ROWS));
        (0..blocks).map(|number| self.read(|pages| outline.block(number, pages))).collect()
    }

    pub fn whole(&self) -> Column {
        Column::parse(&self.entry, bytes_of(&self.file, &self.entry.piece)).unwrap()
    }
}

pub(super) fn assert_holds(block: &Column, values: &[Value]) {
    assert_eq!(block.rows(), values.len());
    assert!(values.iter().enumerate().all(|(row, value)| block.get(row).identical(value)));
}

#[test]
fn every_type_gives_its_blocks_and_narrows_to_what_is_sought() {
    for (seed, ty) in (0..160).zip(TYPES.into_iter().cycle()) {
        let rng = &mut StdRng::seed_from_u64(seed);
        let mut values = [(); 3].map(|()| generate::values(rng, ty)).concat();
        let rows = rng.random_range(0..=values.len() / 4)..values.len() - rng.random_range(0..=values.len() / 4);
        values[rows.clone()].sort();
        let mut source = Source::written_for(Objective::ALL[seed as usize % 3], ty, &values);
        let (whole, outline) = (source.whole(), source.outline().unwrap());
        println!("seed {seed}: {ty} as {}", whole.encoding());
        for (number, block) in source.all_blocks().unwrap().iter().enumerate() {
            assert_holds(block, &values[block_rows(number, values.len())]);
            assert_holds(&whole.block(number).unwrap(), &values[block_rows(number, values.len())]);
        }
        let (key, bounds) = (generate::probe(rng, ty, &values), [(); 2].map(|()| generate::bound(rng, ty, &values)));
        let between = Sought::Between(bounds[0].as_ref(), bounds[1].as_ref());
        for sought in [Sought::Equal(&key), Sought::Equal(&Value::Null), between] {
            let (found, left) = (whole.find(rows.clone(), sought), outline.narrow(rows.clone(), sought));
            assert!(found.is_empty() || (left.start <= found.start && found.end <= left.end), "{sought:?}");
            let places: Vec<_> = rows.clone().map(|row| whole.locate(row, sought)).collect();
            assert!(places.is_sorted() && rows.clone().zip(places).all(|(row, at)| at.is_eq() == found.contains(&row)));
        }
    }
}

#[test]
fn a_block_of_any_encoding_takes_a_few_pages() {
    let scattered = |row: i64| row * row * 7919 % 1_000_003;
    let words = |row: i64| (0..6).map(|word| format!("{}ing ", scattered(row + word) % 900 * 7919)).collect::<String>();
    let float = |row: i64| if row % 500 == 0 { (row as f64).sqrt() } else { scattered(row) as f64 / 100.0 };
    let random = |row: i64| key::hash(&row.to_le_bytes());
    let cases: [(Type, ValueAt<'_>, &str); 9] = [
        (Type::Int8, &|row| if row % 90 == 0 { Value::Null } else { Value::Int(scattered(row)) }, "packed"),
        (Type::Int8, &|row| Value::Int(row * 4000 + scattered(row) % 500), "delta(packed"),
        (Type::Int8, &|row| Value::Int(scattered(row / 3)), "runs(packed"),
        (Type::Int8, &|row| Value::Int(scattered(scattered(row) % 700) << 20 | 1 << (row % 2)), "dictionary("),
        (Type::Float8, &|row| Value::Float(float(row)), "alp("),
        (Type::Text, &|row| ordinary(Type::Text, scattered(row) % 300), "dictionary("),
        (Type::Bytea, &|row| Value::Bytes(random(row).to_le_bytes()[row as usize % 4..].into()), "plain("),
        (Type::Text, &|row| Value::Text(format!("row {row}")), "fsst("),
        (Type::Text, &|row| Value::Text(words(row)), "fsst12("),
    ];
    for (ty, value, encoding) in cases {
        let values: Vec<_> = (0..50_001).map(value).collect();
        let mut source = Source::of(ty, &values);
        let (outline, stored) = (source.outline().unwrap(), source.whole().encoding());
        assert!(stored.starts_with(encoding), "{stored} is not {encoding}");
        let piece_bytes = source.entry.piece.bytes();
        assert!(source.read_bytes < piece_bytes / 2, "{stored}: {} of {piece_bytes} bytes", source.read_bytes);
        for number in [0, 17, 48] {
            source.read_bytes = 0;
            let block = source.read(|pages| outline.block(number, pages)).unwrap();
            assert_holds(&block, &values[block_rows(number, values.len())]);
            assert!(source.read_bytes <= piece_bytes / 40 + 4 * PAGE_BYTES, "{stored}: {}", source.read_bytes);
        }
        assert!(source.sums.memory_bytes() < piece_bytes / 900);
    }
}

#[test]
fn a_page_of_a_key_filter_answers_for_its_keys() {
    let keys = vec![KeyData { columns: vec![1], order: None }];
    let columns = [(Type::Int8, (0..10_000).map(Value::Int).collect())];
    let Source { file, sums, .. } = Source::first_of(write(&Contents { keys, ..contents(&columns) }).unwrap().bytes);
    let piece = Header::parse(&file).unwrap().key_filters[0].piece;
    let parse = |piece: Piece| KeyFilter::parse(&piece, &bytes_of(&file, &piece)).unwrap();
    let (whole, pages) = (parse(piece), [0, 1, 2, 3].map(|number| parse(sums.page(&piece, number).unwrap())));
    let passes = |&int: &i64| {
        let mut key = Vec::new();
        key::encode(&Value::Int(int), Type::Int8, &mut key);
        assert_eq!(pages[KeyFilter::page_for(&piece, &key)].may_contain(&key), whole.may_contain(&key));
        whole.may_contain(&key)
    };
    assert_eq!((0..10_000).filter(passes).count(), 10_000);
    assert!((10_000..60_000).filter(passes).count() < 500);
}

#[test]
fn a_flipped_byte_fails_the_blocks_of_its_page_and_no_others() {
    let values: Vec<_> = (0..20_000).map(|row| Value::Int(row * row * 7919 % 1_000_003)).collect();
    let mut source = Source::of(Type::Int8, &values);
    let (outline, sound) = (source.outline().unwrap(), source.file.clone());
    let flipped = |at: u64| {
        let mut file = sound.to_vec();
        file[at as usize] ^= 1;
        Bytes::from(file)
    };
    for at in source.entry.piece.range().step_by(4999) {
        source.file = flipped(at);
        let errors: Vec<_> = (0..20).filter_map(|n| source.read(|pages| outline.block(n, pages)).err()).collect();
        assert!((1..=3).contains(&errors.len()) && errors[0].state() == SqlState::DataCorrupted, "byte {at}");
    }
    let header = Header::parse(&sound).unwrap();
    let file = flipped(header.page_sums.range().start);
    assert!(PageSums::parse(&header, &bytes_of(&file, &header.page_sums)).is_err() && inspect(file).is_err());
}

/// As if a faulty writer had put good checksums on bad bytes.
#[test]
fn no_bytes_make_a_block_panic() {
    let (golden, mut rng) = (Bytes::from_static(VERSION_3), StdRng::seed_from_u64(2));
    let (mut refused, mut read) = (0, 0);
    for entry in Header::parse(&golden).unwrap().columns {
        for _ in 0..150 {
            let mut bytes = bytes_of(&golden, &entry.piece).to_vec();
            let reach = if rng.random() { bytes.len() } else { bytes.len().min(80) };
            bytes[rng.random_range(0..reach)] = [0, 255, rng.random_range(1..7), rng.random()][rng.random_range(0..4)];
            bytes.truncate(if rng.random_ratio(1, 20) { rng.random_range(0..reach) } else { bytes.len() });
            let sums = PageSums::encode([&bytes[..]].into_iter());
            let mut header = Header {
                columns: vec![ColumnEntry { piece: Piece::of(&bytes), ..entry.clone() }],
                key_filters: Vec::new(),
                page_sums: Piece::of(&sums),
                ..Header::parse(&golden).unwrap()
            };
            let mut source = Source::first_of([header.seal().unwrap(), bytes, sums].concat().into());
            match source.all_blocks() {
                Err(error) => refused += usize::from(error.state() == SqlState::DataCorrupted),
                Ok(blocks) => {
                    blocks[0].read(0..BLOCK_ROWS, None).to_data().validate_full().unwrap();
                    source.outline().unwrap().narrow(0..1100, Sought::Equal(&blocks[0].get(407)));
                    read += 1;
                }
            }
        }
    }
    assert!(refused > 100 && read > 100 && refused + read == 14 * 150, "{refused} refused, {read} read");
}
