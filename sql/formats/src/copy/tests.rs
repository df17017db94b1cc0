use arrow_array::RecordBatch;
use fulmar_types::{Error, Result, SqlState, Style, Type, Value, array_of, to_text, value_at};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::{CopyColumn, CopyOptions, CopyReader, CopyWriter, Direction, MAX_RECORD_BYTES, OptionValue};

type Table = Vec<Vec<Value>>;

/// From `name=value` pairs with spaces between. A `force_` option's value is a column or `*`.
fn options(direction: Direction, written: &str) -> Result<CopyOptions> {
    let option = |pair: &str| {
        let (name, value) = pair.split_once('=').map_or((pair, None), |(name, value)| (name, Some(value)));
        let value = match value {
            None => OptionValue::Absent,
            Some("*") => OptionValue::AllColumns,
            Some(column) if name.starts_with("force_") => OptionValue::Columns(vec![column.to_owned()]),
            Some(text) => OptionValue::Text(text.to_owned()),
        };
        (name.to_owned(), value)
    };
    CopyOptions::new(direction, &written.split_terminator(' ').map(option).collect::<Vec<_>>())
}

fn columns(types: &[Type]) -> Vec<CopyColumn> {
    types.iter().zip('a'..).map(|(ty, name)| CopyColumn { name: name.into(), ty: *ty }).collect()
}

fn reader(types: &[Type], written: &str) -> CopyReader {
    CopyReader::new("t", columns(types), options(Direction::From, written).unwrap(), Style::default()).unwrap()
}

/// Reads input that arrives in pieces of `piece` bytes.
fn read(types: &[Type], written: &str, input: &[u8], piece: usize) -> Result<Table> {
    let reader = reader(types, written);
    let mut splitter = reader.splitter();
    let mut chunks = Vec::new();
    for piece in input.chunks(piece) {
        chunks.extend(splitter.push(piece)?);
    }
    chunks.extend(splitter.finish()?);
    let mut rows = Vec::new();
    for chunk in &chunks {
        let batch = reader.parse(chunk, &|_| Ok(Value::Text("by default".to_owned())))?;
        let row = |row| batch.columns().iter().zip(types).map(|(array, ty)| value_at(array, *ty, row)).collect();
        rows.extend((0..batch.num_rows()).map(row));
    }
    Ok(rows)
}

fn write(types: &[Type], written: &str, rows: &Table) -> Result<Vec<u8>> {
    let writer = CopyWriter::new(columns(types), options(Direction::To, written)?, Style::default())?;
    let array = |(index, ty): (usize, &Type)| ("", array_of(*ty, rows.iter().map(|row| &row[index])).unwrap());
    let batch = RecordBatch::try_from_iter(types.iter().enumerate().map(array)).unwrap();
    let mut out = Vec::new();
    writer.header(&mut out)?;
    let mut records = writer.rows(&batch);
    (0..rows.len()).try_for_each(|row| records.write(row, &mut out))?;
    writer.trailer(&mut out);
    Ok(out)
}

fn describe(error: &Error) -> String {
    format!("{} @ {}", error.message(), error.fields().context.as_deref().unwrap_or("nowhere"))
}

/// What an integer and a text column make of `input`, which must not depend on how it is cut.
fn outcome(written: &str, input: &[u8]) -> String {
    const TYPES: [Type; 2] = [Type::Int4, Type::Text];
    let cell = |(value, ty): (&Value, Type)| {
        if value.is_null() { "∅".into() } else { to_text(value, ty, &Style::default()) }
    };
    let row = |row: &Vec<Value>| row.iter().zip(TYPES).map(cell).collect::<Vec<_>>().join("|");
    let [whole, pieces @ ..] = [usize::MAX, 1, 2, 7].map(|piece| match read(&TYPES, written, input, piece) {
        Ok(rows) => rows.iter().map(row).collect::<Vec<_>>().join(" / "),
        Err(error) => describe(&error),
    });
    pieces.iter().for_each(|cut| assert_eq!(*cut, whole, "{:?}", input.escape_ascii().to_string()));
    whole
}

#[test]
fn reads_text() {
    let cases: &[(&str, &[u8], &str)] = &[
        ("", b"1\ta\n\\N\t\\N\n2\t", "1|a / ∅|∅ / 2|"),
        ("", b"1\t\\\\N\\t\\101\\x42\\xg\\303\\251\\\t\\\n!\n", "1|\\N\tABxgé\t\n!"),
        ("", b"1\ta\r\n\\.\r\nignored\xff", "1|a"),
        ("", b"1\ta\r2\tb\\", "1|a / 2|b"),
        ("header delimiter=; null= default=?", b"\"\n;?\n", "∅|by default"),
        ("encoding=win1252", b"1\t\x93\x80\xe9\x94\n", "1|“€é”"),
        (
            "encoding=win1252",
            b"1\t\xe9\x81\n",
            "character with byte sequence 0x81 in encoding \"WIN1252\" has no equivalent in encoding \"UTF8\" @ COPY t, line 1",
        ),
        ("encoding=latin1", b"1\t\xe9\n", "1|é"),
        ("", b"1\ta\n2\tb\r\n", "literal carriage return found in data @ COPY t, line 2"),
        ("", b"1\ta\r\n2\tb\n", "literal newline found in data @ COPY t, line 2"),
        ("", b"1\ta\\.\n", "end-of-copy marker is not alone on its line @ COPY t, line 1"),
        ("", b"1\ta\r\n\\.\n", "end-of-copy marker does not match previous newline style @ COPY t, line 2"),
        ("", b"1\n", "missing data for column \"b\" @ COPY t, line 1: \"1\""),
        ("", b"x\ta\t\n", "extra data after last expected column @ COPY t, line 1: \"x\ta\t\""),
        ("", b"1\ta\n2\t\xe9 ab\n", "invalid byte sequence for encoding \"UTF8\": 0xe9 0x20 0x61 @ COPY t, line 2"),
        ("", b"1\t\\0\n", "invalid byte sequence for encoding \"UTF8\": 0x00 @ COPY t, line 1: \"1\t\\0\""),
        ("", b"x\ta\n\xff\r", "invalid input syntax for type integer: \"x\" @ COPY t, line 1, column a: \"x\""),
    ];
    for (written, input, expected) in cases {
        assert_eq!(outcome(written, input), *expected);
    }
}

#[test]
fn reads_csv() {
    let cases: &[(&str, &[u8], &str)] = &[
        ("", b"1,\n,\"\"\n\"2\",a\"b,\"\"c\"d", "1|∅ / ∅| / 2|ab,\"cd"),
        ("", b"1,\"a\r\nb\n\"\r\n2,\\.\r\n", "1|a\r\nb\n / 2|\\."),
        ("quote=' escape=\\", b"1,'a\\'\\\\\\b''c'\\\n2,'\\\\'\n", "1|a'\\\\bc\\ / 2|\\"),
        ("null=NA force_not_null=b", b"NA,NA\n", "∅|NA"),
        ("null=NA force_null=*", b"\"NA\",\"NA\"\n", "∅|∅"),
        ("default=?", b"1,?\n2,\"?\"\n", "1|by default / 2|?"),
        ("header=match", b"a,\"b\"\n1,x\n", "1|x"),
        ("header", b"", ""),
        ("header=match", b"", "wrong number of fields in header line: got 1, expected 2 @ COPY t, line 1: \"\""),
        (
            "header=match",
            b"a,c\n",
            "column name mismatch in header line field 2: got \"c\", expected \"b\" @ COPY t, line 1: \"a,c\"",
        ),
        ("", b"1,a\n2,\"b\n\n\"\n3\n", "missing data for column \"b\" @ COPY t, line 5: \"3\""),
        ("", b"1,a\n2,\"b\n", "unterminated CSV quoted field @ COPY t, line 3: \"2,\"b\n\""),
        ("", b"1,a\n2,\"\n\xff\n\"\n", "invalid byte sequence for encoding \"UTF8\": 0xff @ COPY t, line 3"),
        ("", b"1,a\n2,b\rc\n", "unquoted carriage return found in data @ COPY t, line 2"),
        ("", b"1,a\n\\.\n", "invalid input syntax for type integer: \"\\.\" @ COPY t, line 2, column a: \"\\.\""),
    ];
    for (written, input, expected) in cases {
        assert_eq!(outcome(&format!("format=csv {written}"), input), *expected);
    }
}

#[test]
fn reads_binary() {
    let (header, row) =
        (&b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\x02xx"[..], &b"\0\x02\0\0\0\x04\0\0\0\x07\xff\xff\xff\xff"[..]);
    let cases: &[(&[&[u8]], &str)] = &[
        (&[header, row, row, b"\xff\xff"], "7|∅ / 7|∅"),
        (&[header, row], "7|∅"),
        (&[b"1,2\n"], "COPY file signature not recognized @ nowhere"),
        (&[&header[..20]], "invalid COPY file header (wrong length) @ nowhere"),
        (&[header, row, &row[..12]], "unexpected EOF in COPY data @ COPY t, line 2, column b"),
        (&[header, b"\0\x03"], "row field count is 3, expected 2 @ COPY t, line 1"),
        (&[header, b"\0\x02\xff\xff\xff\xfe"], "invalid field size @ COPY t, line 1, column a"),
        (&[header, row, b"\xff\xff\0"], "received copy data after EOF marker @ COPY t, line 2"),
    ];
    for (parts, expected) in cases {
        assert_eq!(outcome("format=binary", &parts.concat()), *expected);
    }
}

#[test]
fn writes_as_postgresql_does() {
    let text = |text: &str| Value::Text(text.to_owned());
    let rows = vec![vec![text("a,\"\t\\"), Value::Null], vec![text(""), text("é\n")]];
    let written = |options| write(&[Type::Text; 2], options, &rows).unwrap();
    assert_eq!(written("encoding=latin1"), b"a,\"\\t\\\\\t\\N\n\t\xe9\\n\n");
    assert_eq!(written("format=csv header"), "a,b\n\"a,\"\"\t\\\",\n\"\",\"é\n\"\n".as_bytes());
    assert_eq!(write(&[Type::Int4], "format=csv force_quote=a", &vec![vec![Value::Int(1)]]).unwrap(), b"\"1\"\n");
    assert_eq!(write(&[Type::Text], "encoding=win1252", &vec![vec![text("€é")]]).unwrap(), b"\x80\xe9\n");
    let euro = write(&[Type::Text], "encoding=latin1", &vec![vec![text("€")]]);
    assert_eq!(euro.unwrap_err().state(), SqlState::UntranslatableCharacter);
}

#[test]
fn refuses_bad_options() {
    use Direction::{From, To};
    let cases = [
        (From, "format=csv format=csv", "42601"),
        (From, "colour=red", "42601"),
        (From, "format=binary null=x", "42601"),
        (From, "format=xml", "22023"),
        (From, "delimiter=a", "22023"),
        (From, "format=csv quote=,", "22023"),
        (From, "format=csv null=a,b", "22023"),
        (To, "format=csv force_null=*", "22023"),
        (To, "freeze", "22023"),
        (From, "delimiter=é", "0A000"),
        (From, "quote='", "0A000"),
        (From, "encoding=koi8r", "0A000"),
        (From, "format=binary on_error=ignore", "42601"),
        (From, "on_error=ignore reject_limit=0", "22023"),
        (From, "reject_limit=1", "22023"),
        (From, "null=x default=x", "0A000"),
        (To, "header=match", "0A000"),
    ];
    for (direction, written, code) in cases {
        assert_eq!(options(direction, written).unwrap_err().state().code(), code, "{written}");
    }
}

const DIALECTS: [&str; 6] = [
    "",
    "delimiter=, null=~ header encoding=latin1",
    "format=csv",
    "format=csv header null=NA delimiter=\t",
    "format=csv quote=' escape=\\",
    "format=binary",
];

#[test]
fn what_is_written_reads_back() {
    const PIECES: [&str; 14] =
        ["a", "é", ",", "\t", "\"", "'", "\\", "\n", "\r", ".", "N", "NA", "\x08", "plain words"];
    let mut random = StdRng::seed_from_u64(3);
    for round in 0..300 {
        let types = vec![Type::Text; random.random_range(1..4)];
        let mut value = || match random.random_range(0..12) {
            11 => Value::Null,
            length => Value::Text((0..length % 6).map(|_| PIECES[random.random_range(0..PIECES.len())]).collect()),
        };
        let rows: Table = (0..20).map(|_| types.iter().map(|_| value()).collect()).collect();
        let dialect = DIALECTS[round % DIALECTS.len()];
        let bytes = write(&types, dialect, &rows).unwrap();
        assert_eq!(read(&types, dialect, &bytes, random.random_range(1..200)).unwrap(), rows, "{dialect}");
    }
}

#[test]
fn noise_reads_the_same_however_it_is_cut() {
    const BYTES: &[u8] = b"11111,,,\t\t\t\"'\\\\\n\n\r.Nx";
    let mut random = StdRng::seed_from_u64(4);
    for round in 0..2000 {
        let input: Vec<u8> =
            (0..random.random_range(0..14)).map(|_| BYTES[random.random_range(0..BYTES.len())]).collect();
        outcome(DIALECTS[round % (DIALECTS.len() - 1)], &input);
    }
}

#[test]
fn chunks_are_bounded_and_know_their_lines() {
    let reader = reader(&[Type::Int4, Type::Text], "format=csv header");
    let lines = (0..30_000).map(|row| format!("{row},\"{:80}\n\"\n", ""));
    let input: String = std::iter::once("a,b\n".to_owned()).chain(lines).collect();
    let mut splitter = reader.splitter();
    let mut chunks = splitter.push(input.as_bytes()).unwrap();
    chunks.extend(splitter.finish().unwrap());
    assert_eq!(chunks.len(), 3);

    let mut rows = 0;
    for chunk in &chunks {
        let batch = reader.parse(chunk, &|_| Ok(Value::Null)).unwrap();
        assert_eq!(value_at(batch.column(0), Type::Int4, 0), Value::Int(rows));
        let error = reader.locate(chunk, 1, Error::new(SqlState::NotNullViolation, "null"));
        assert!(describe(&error).starts_with(&format!("null @ COPY t, line {}: \"{},", 2 * rows + 5, rows + 1)));
        rows += batch.num_rows() as i64;
    }
    assert_eq!(rows, 30_000);
}

#[test]
fn skipped_rows_are_reported_and_keep_their_lines() {
    let load = |verbosity: &str| {
        let reader = reader(&[Type::Text, Type::Int4], &format!("format=csv header on_error=ignore {verbosity}"));
        let mut splitter = reader.splitter();
        splitter.push(b"a,b\nv,x\nw,1\nx,y\ny,z\nz,2\n").unwrap();
        let chunk = splitter.finish().unwrap().unwrap();
        let batch = reader.parse(&chunk, &|_| Ok(Value::Null)).unwrap();
        assert_eq!(batch.column(1), &array_of(Type::Int4, &[Value::Int(1), Value::Int(2)]).unwrap());
        let place = |row| describe(&reader.locate(&chunk, row, Error::new(SqlState::NotNullViolation, "null")));
        assert_eq!([0, 1].map(place), ["null @ COPY t, line 3: \"w,1\"", "null @ COPY t, line 6: \"z,2\""]);
        reader.take_notices().iter().map(|notice| notice.message().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(load(""), ["3 rows were skipped due to data type incompatibility"]);
    assert!(load("log_verbosity=silent").is_empty());
    let verbose = load("log_verbosity=verbose");
    assert_eq!(verbose.len(), 4);
    assert_eq!(verbose[1], "skipping row due to data type incompatibility at line 4 for column \"b\": \"y\"");
}

#[test]
fn an_endless_record_is_refused() {
    let mut splitter = reader(&[Type::Bytea], "format=binary").splitter();
    splitter.push(b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0\0\x01\x7f\xff\xff\xff").unwrap();
    let megabyte = vec![0; 1 << 20];
    let error = (0..=MAX_RECORD_BYTES >> 20).find_map(|_| splitter.push(&megabyte).err()).unwrap();
    assert_eq!(describe(&error), "COPY record is longer than 128 MB @ COPY t, line 1");
}
