//! Hands TPC-H to the benchmark driver, and times seeks and the simulation of scale for it.

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use fulmar_artus::MAX_ROWS;
use fulmar_bench::{Generator, Query, Seeks, Shape, Table, simulate, time_seeks};

const USAGE: &str = "usage:
  fulmar-bench schema                 a line a table: name, key, then `column type`, split by tabs
  fulmar-bench queries SCALE          the 22 queries, each ended by a semicolon
  fulmar-bench csv SCALE DIR [TABLE]  writes DIR/TABLE.csv, for every table unless one is named
  fulmar-bench check NUMBER           compares tab-separated rows on standard input with the answer at scale 1
  fulmar-bench seek ROWS              a line a format: name, bytes, then nanoseconds a seek, split by tabs
  fulmar-bench scale SHAPE TABLETS    a line a figure, after its name and a tab. SHAPE is both, keyed or appended";

/// For each format.
const SEEK_TIME: Duration = Duration::from_secs(2);

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match run(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[&str]) -> Result<(), Box<dyn Error>> {
    let mut out = io::stdout().lock();
    match *arguments {
        ["schema"] => {
            for table in Table::ALL {
                let columns: String = table.columns().iter().map(|(name, ty)| format!("\t{name} {ty}")).collect();
                writeln!(out, "{}\t{}{columns}", table.name(), table.primary_key())?;
            }
        }
        ["queries", scale] => {
            let scale = parse_scale(scale)?;
            Query::all().try_for_each(|query| writeln!(out, "{};", query.sql(scale)))?;
        }
        ["csv", scale, folder] => write_tables(parse_scale(scale)?, Path::new(folder), &Table::ALL)?,
        ["csv", scale, folder, name] => {
            let table = Table::ALL.into_iter().find(|table| table.name() == name).ok_or("no such table")?;
            write_tables(parse_scale(scale)?, Path::new(folder), &[table])?;
        }
        ["check", number] => {
            let query = Query::all().find(|query| number.parse() == Ok(query.number())).ok_or("no such query")?;
            let text = io::read_to_string(io::stdin())?;
            query.check(&text.lines().map(|line| line.split('\t').collect()).collect::<Vec<_>>())?;
        }
        ["seek", rows] => {
            let rows = rows.parse().ok().filter(|rows| (1..=MAX_ROWS).contains(rows));
            for Seeks { format, bytes, mean } in time_seeks(rows.ok_or("rows are from 1 to 2^24")?, SEEK_TIME)? {
                writeln!(out, "{format}\t{bytes}\t{}", mean.as_nanos())?;
            }
        }
        ["scale", shape, tablets] => {
            let shapes = [("both", Shape::Both), ("keyed", Shape::Keyed), ("appended", Shape::Appended)];
            let (_, shape) = shapes.into_iter().find(|(name, _)| *name == shape).ok_or("no such shape")?;
            let tablets = tablets.parse().ok().filter(|tablets| (100..=100_000_000).contains(tablets));
            for (name, figure) in simulate(shape, tablets.ok_or("tablets are from 100 to 100000000")?)? {
                writeln!(out, "{name}\t{figure:.3}")?;
            }
        }
        _ => return Err(USAGE.into()),
    }
    Ok(())
}

fn parse_scale(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|scale| (0.001..=100_000.0).contains(scale)).ok_or("a scale is from 0.001 to 100000")
}

fn write_tables(scale: f64, folder: &Path, tables: &[Table]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let generator = &Generator::new(scale);
    let write = move |table: Table| {
        let mut file = BufWriter::with_capacity(1 << 20, File::create(folder.join(format!("{}.csv", table.name())))?);
        generator.write_csv(table, &mut file)?;
        file.flush()
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = tables.iter().map(|&table| scope.spawn(move || write(table))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("the generator does not panic"))
    })
}
