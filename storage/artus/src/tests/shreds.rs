//! Shredded columns give back the bytes that were written, and each access gives what it does on whole values.

use std::sync::Arc;

use arrow_array::{ArrayRef, UInt32Array};
use bytes::Bytes;
use fulmar_types::{Array, CompareOp, Dimension, Numeric, Objective, SqlState, Test, Type, Value, array_of, value_at};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{bytes_of, contents};
use crate::{
    Access, ArrayAccess, BLOCK_ROWS, Column, ColumnEntry, Contents, Form, Header, Outline, PageSums, Pages, Piece,
    Step, block_rows, inspect, write,
};

const ROWS: usize = 2300;
const KEYS: [&str; 7] = ["a", "b", "n", "0", "", "né", "long key"];
const SCALARS: [&str; 20] = [
    "null",
    "true",
    "false",
    "\"\"",
    "\"a\"",
    "\"12\"",
    "\"a string too long for a view\"",
    "0",
    "1",
    "1.0",
    "1.50",
    "-0.001",
    "40000",
    "-3000000000",
    "9223372036854775807",
    "-9223372036854775808",
    "1e30",
    "1e-20",
    "0.12345678901234567",
    "123456789012345678.5",
];

fn pick<'a>(random: &mut StdRng, choices: &[&'a str]) -> &'a str {
    choices[random.random_range(0..choices.len())]
}

/// `habit` fixes what is usual at each path, and one value in `odd` departs from it.
fn document(random: &mut StdRng, habit: u64, odd: u32, depth: usize) -> String {
    let usual = &mut StdRng::seed_from_u64(habit);
    let kind = if depth == 0 { 9 } else { usual.random_range(0..10) };
    let kind = if random.random_ratio(1, odd) { random.random_range(0..10) } else { kind };
    match kind {
        0 => format!("\"v{}\"", random.random_range(0..5)),
        1 => format!("\"text number {}\"", random.random::<u16>()),
        2 => random.random_range(-50..50).to_string(),
        3 => format!("{}.{:02}", random.random_range(-50..50), random.random_range(0..100)),
        4 => pick(random, &["1", "2.5", "2.50", "-7.125", "null"]).into(),
        5 => pick(random, &["true", "false", "null"]).into(),
        6 => format!("[{}, \"a\", {{\"a\": 1}}]", pick(random, &SCALARS)),
        8.. if depth < 3 => {
            let mut members = Vec::new();
            for key in KEYS {
                let (habit, share) = (usual.random(), usual.random_range(0..5) as f64 / 4.0);
                if random.random_bool(share) {
                    members.push(format!("\"{key}\": {}", document(random, habit, odd, depth + 1)));
                }
            }
            members.extend(random.random_ratio(1, 5).then(|| format!("\"k{}\": 1", random.random::<u16>())));
            format!("{{{}}}", members.join(", "))
        }
        _ => pick(random, &SCALARS).into(),
    }
}

fn documents(seed: u64, rows: usize) -> Vec<Value> {
    let random = &mut StdRng::seed_from_u64(seed);
    let odd = [u32::MAX, 400, 8][seed as usize % 3];
    let value = |_| match seed.is_multiple_of(2) && random.random_ratio(1, 10) {
        true => Value::Null,
        false => Value::Jsonb(document(random, seed, odd, 0).parse().unwrap()),
    };
    (0..rows).map(value).collect()
}

fn element(ty: Type, n: i64) -> Value {
    match ty {
        Type::Text => Value::Text(format!("tag {n}")),
        Type::Float8 => Value::Float([0.0, -0.0, f64::NAN, 1.5][n as usize % 4]),
        Type::Numeric(None) => Value::Numeric(Numeric::from_fixed(i128::from(n) * 10, n as u16 % 2)),
        Type::Numeric(_) => Value::Numeric(Numeric::from_fixed(n.into(), 2)),
        Type::Bool => Value::Bool(n % 2 == 0),
        _ => Value::Int(n),
    }
}

fn arrays(ty: Type, rows: usize) -> Vec<Value> {
    let random = &mut StdRng::seed_from_u64(3);
    let dimension = |length, lower| Dimension { length, lower };
    let array = |_| {
        let dims = match random.random_range(0..40) {
            0..4 => return Value::Null,
            4 => vec![dimension(3, -1)],
            5 => vec![dimension(2, 1), dimension(2, 0)],
            6 if random.random_ratio(1, 20) => vec![dimension(1500, 1)],
            _ => vec![dimension(random.random_range(0..5), 1)],
        };
        let values = (0..Array::count(&dims).unwrap()).map(|_| random.random_range(0..10));
        let values = values.map(|n| if n == 9 { Value::Null } else { element(ty, n) });
        Array::shaped(ty, dims, values.collect()).unwrap().into()
    };
    (0..rows).map(array).collect()
}

struct Stored {
    file: Bytes,
    entry: ColumnEntry,
    whole: ArrayRef,
}

impl Stored {
    fn new(ty: Type, values: &[Value]) -> Self {
        Self::written_for(Objective::Balanced, ty, values)
    }

    fn written_for(objective: Objective, ty: Type, values: &[Value]) -> Self {
        let file = write(&Contents { objective, ..contents(&[(ty, values.to_vec())]) }).unwrap().bytes;
        let entry = Header::parse(&file).unwrap().columns.remove(0);
        Self { file, entry, whole: array_of(ty, values).unwrap() }
    }

    fn parse(&self, entry: &ColumnEntry) -> Arc<Column> {
        Arc::new(Column::parse(entry, bytes_of(&self.file, &entry.piece)).unwrap())
    }

    fn paged<T>(&self, mut attempt: impl FnMut(&mut Pages) -> Option<T>) -> T {
        let header = Header::parse(&self.file).unwrap();
        let sums = PageSums::parse(&header, &bytes_of(&self.file, &header.page_sums)).unwrap();
        let mut pages = Pages::of(self.entry.piece);
        loop {
            if let Some(found) = attempt(&mut pages) {
                return found;
            }
            for page in pages.wanted(&sums).unwrap() {
                pages.add(&page, bytes_of(&self.file, &page)).unwrap();
            }
        }
    }

    fn check_whole(&self) {
        let column = self.parse(&self.entry);
        check_column(&column, &self.whole, "whole values");
        let outline = self.paged(|pages| Outline::parse(&self.entry, false, pages).unwrap());
        for number in 0..column.rows().div_ceil(BLOCK_ROWS) {
            let (block, rows) = (self.paged(|pages| outline.block(number, pages).unwrap()), block_rows(number, ROWS));
            assert_eq!(&block.read(0..rows.len(), None), &self.whole.slice(rows.start, rows.len()));
        }
        inspect(self.file.clone()).unwrap();
    }

    /// Gives the access's column.
    fn check_access(&self, access: &Access, children: &[Arc<Column>]) -> Arc<Column> {
        let reading = access.reading(&self.entry).unwrap();
        let loaded = reading.children.iter().map(|&number| children[number].clone()).collect();
        let column = reading.column(loaded);
        check_column(&column, &access.compute(&self.whole, self.entry.ty), &format!("{access:?}"));
        column
    }

    fn children(&self) -> Vec<Arc<Column>> {
        self.entry.children().map(|child| self.parse(&child)).collect()
    }
}

/// Reads, selections, single rows and tests all agree with `expected`.
fn check_column(column: &Column, expected: &ArrayRef, what: &str) {
    let (ty, rows) = (column.ty(), expected.len());
    assert_eq!(&column.read(0..rows, None), expected, "{what}");
    let chosen: Vec<u32> = (0..rows as u32 - 70).filter(|row| row * row % 97 < 9).collect();
    let taken = arrow_select::take::take(&expected.slice(70, rows - 70), &UInt32Array::from(chosen.clone()), None);
    assert_eq!(&column.read(70..rows, Some(&chosen)), &taken.unwrap(), "{what}");
    assert!(column.read(5..5, None).is_empty() && column.read(5..90, Some(&[])).is_empty());
    let value = |row| value_at(expected, ty, row);
    assert!((0..rows).step_by(37).all(|row| column.get(row).identical(&value(row))), "{what}");
    let some = (0..rows).map(value).find(|value| !value.is_null());
    for test in some.map(|value| Test::compare(CompareOp::LtEq, value)).into_iter().chain([Test::IsNull]) {
        let mut keep = vec![u64::MAX; 5];
        column.filter(&column.prepare(&test), 900..1200, &mut keep);
        assert!((0..300).all(|at| (keep[at / 64] >> (at % 64) & 1 == 1) == test.matches(&value(900 + at))), "{what}");
    }
}

#[test]
fn documents_and_their_parts_read_back() {
    let (mut stored_as_is, mut shredded) = (0, 0);
    for seed in 0..6 {
        let stored = Stored::written_for(Objective::ALL[seed as usize / 2], Type::Jsonb, &documents(seed, ROWS));
        stored.check_whole();
        let (children, random) = (stored.children(), &mut StdRng::seed_from_u64(seed));
        shredded += usize::from(!children.is_empty());
        for round in 0..if children.is_empty() { 0 } else { 40 } {
            let step = |_| match random.random_range(0..12) {
                0 => Step::Index(random.random_range(-1..3)),
                _ => Step::of_path(pick(random, &KEYS)),
            };
            let path = (0..[0, 1, 1, 1, 1, 2, 2, 3][round % 8]).map(step).collect();
            let ty = [Type::Bool, Type::Int2, Type::Int4, Type::Int8, Type::Float8, Type::Numeric(None)]
                [random.random_range(0..6)];
            let form = match random.random_range(0..7) {
                0 => Form::Jsonb,
                1 => Form::Text,
                2 => Form::HasKey(pick(random, &KEYS).into()),
                3 => Form::Typed(Type::Text),
                4 => Form::Misfit { of: ty, as_text: random.random() },
                _ => Form::Typed(ty),
            };
            let column = stored.check_access(&Access::Json(path, form), &children);
            stored_as_is += usize::from(children.iter().any(|child| Arc::ptr_eq(child, &column)));
        }
    }
    assert!(shredded > 4 && stored_as_is > 0, "{shredded} shredded, {stored_as_is} accesses were a child");
}

#[test]
fn arrays_and_their_parts_read_back() {
    let types = [Type::Int4, Type::Text, Type::Float8, Type::Bool, Type::Numeric(None), Type::Numeric(Some((6, 2)))];
    for (ty, objective) in types.into_iter().zip(Objective::ALL.into_iter().cycle()) {
        let stored = Stored::written_for(objective, ty.array().unwrap(), &arrays(ty, ROWS));
        stored.check_whole();
        let some = vec![element(ty, 1), element(ty, 2)];
        let subscripts = [&[1][..], &[4], &[-1], &[0], &[2, 0], &[i64::MIN]];
        let others = [ArrayAccess::Cardinality, ArrayAccess::Length(1), ArrayAccess::Length(2), ArrayAccess::Length(0)];
        let searches =
            [ArrayAccess::Any(element(ty, 0)), ArrayAccess::Overlaps(some.clone()), ArrayAccess::Contains(some)];
        let (elements, children) = (subscripts.map(|at| ArrayAccess::Element(at.to_vec())), stored.children());
        for access in elements.into_iter().chain(others).chain(searches) {
            stored.check_access(&Access::Array(access), &children);
        }
    }
}

#[test]
fn leaves_are_bounded_and_unbounded_keys_stay_in_the_rest() {
    let of = |document: &dyn Fn(usize) -> String| {
        let values: Vec<_> = (0..ROWS).map(|row| Value::Jsonb(document(row).parse().unwrap())).collect();
        let stored = Stored::new(Type::Jsonb, &values);
        assert_eq!(&stored.parse(&stored.entry).read(0..ROWS, None), &stored.whole);
        stored.entry.children().count()
    };
    assert_eq!(of(&|row| format!("{{\"id {row}\": 1}}")), 0);
    assert_eq!(of(&|row| format!("{{\"id {row}\": 1, \"kept\": {row}}}")), 3);
    let wide = (0..150).map(|key| format!("\"k{key}\": 1")).collect::<Vec<_>>().join(", ");
    assert_eq!(of(&|_| format!("{{{wide}}}")), 2 + 64);
    assert_eq!(of(&|row| format!("{}{row}{}", "{\"a\": ".repeat(40), "}".repeat(40))), 3);
}

#[test]
fn damage_to_a_child_is_found_and_nothing_in_one_panics() {
    let random = &mut StdRng::seed_from_u64(1);
    let searched = Access::Array(ArrayAccess::Any(Value::Int(1)));
    for (ty, values) in [(Type::Jsonb, documents(1, 1300)), (Type::Int4.array().unwrap(), arrays(Type::Int4, 1300))] {
        let stored = Stored::new(ty, &values);
        let (entries, children) = (stored.entry.children().collect::<Vec<_>>(), stored.children());
        for _ in 0..50 {
            let number = random.random_range(0..entries.len());
            let (mut file, child) = (stored.file.to_vec(), &entries[number]);
            file[random.random_range(child.piece.range()) as usize] ^= 1 << random.random_range(0..8);
            let file = Bytes::from(file);
            for entry in [child, &stored.entry] {
                let error = Column::parse(entry, bytes_of(&file, &entry.piece)).unwrap_err();
                assert_eq!(error.state(), SqlState::DataCorrupted);
            }
            // As if the checksum had missed it.
            let bytes = bytes_of(&file, &child.piece);
            let Ok(changed) = Column::parse(&ColumnEntry { piece: Piece::of(&bytes), ..child.clone() }, bytes) else {
                continue;
            };
            let mut children = children.clone();
            children[number] = Arc::new(changed);
            let second = Access::Array(ArrayAccess::Element(vec![2]));
            let accesses = [Access::Json(Vec::new(), Form::Text), searched.clone(), second];
            for reading in accesses.iter().filter_map(|access| access.reading(&stored.entry)) {
                let loaded = reading.children.iter().map(|&number| children[number].clone()).collect();
                reading.column(loaded).read(0..values.len(), None);
            }
        }
        let unfit = ColumnEntry { ty: Type::Text, ..stored.entry.clone() };
        assert_eq!(
            Column::parse(&unfit, bytes_of(&stored.file, &unfit.piece)).unwrap_err().state(),
            SqlState::DataCorrupted
        );
    }
}
