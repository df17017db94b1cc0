//! The tables' rows, as CSV with no header, in the order of their primary keys.

use std::fmt::Display;
use std::io::{self, Write};

use tpchgen::csv::*;
use tpchgen::distribution::Distributions;
use tpchgen::generators::*;
use tpchgen::text::TextPool;

use crate::Table;

/// The size of the text that the specification cuts comments from.
const TEXT_POOL_BYTES: f64 = (300 << 20) as f64;
const SUPPLIERS_PER_PART: usize = 4;

pub struct Generator {
    scale: f64,
    text: TextPool,
}

impl Generator {
    /// From scale factor 1 up, the rows are `dbgen`'s. Below it the comments come from a smaller text, since making
    /// the whole one would take longer than everything else.
    pub fn new(scale: f64) -> Self {
        let bytes = TEXT_POOL_BYTES * scale.clamp(0.001, 1.0);
        Self { scale, text: TextPool::new(bytes as i32, Distributions::static_default()) }
    }

    pub fn write_csv(&self, table: Table, out: &mut dyn Write) -> io::Result<()> {
        let (scale, words, text) = (self.scale, Distributions::static_default(), &self.text);
        macro_rules! rows {
            ($generator:ident $(, $scale:ident)?) => {
                $generator::new_with_distributions_and_text_pool($($scale, 1, 1,)? words, text).iter()
            };
        }
        match table {
            Table::Region => write_lines(rows!(RegionGenerator).map(RegionCsv::new), out),
            Table::Nation => write_lines(rows!(NationGenerator).map(NationCsv::new), out),
            Table::Part => write_lines(rows!(PartGenerator, scale).map(PartCsv::new), out),
            Table::Supplier => write_lines(rows!(SupplierGenerator, scale).map(SupplierCsv::new), out),
            Table::Customer => write_lines(rows!(CustomerGenerator, scale).map(CustomerCsv::new), out),
            Table::Orders => write_lines(rows!(OrderGenerator, scale).map(OrderCsv::new), out),
            Table::LineItem => write_lines(rows!(LineItemGenerator, scale).map(LineItemCsv::new), out),
            Table::PartSupp => {
                let mut rows = PartSuppGenerator::new_with_text_pool(scale, 1, 1, text).iter().peekable();
                while rows.peek().is_some() {
                    // A part's suppliers come unsorted, and at tiny scales one may come twice.
                    let mut part: Vec<_> = rows.by_ref().take(SUPPLIERS_PER_PART).collect();
                    part.sort_by_key(|row| row.ps_suppkey);
                    part.dedup_by_key(|row| row.ps_suppkey);
                    write_lines(part.into_iter().map(PartSuppCsv::new), out)?;
                }
                Ok(())
            }
        }
    }
}

fn write_lines(mut rows: impl Iterator<Item = impl Display>, out: &mut dyn Write) -> io::Result<()> {
    rows.try_for_each(|row| writeln!(out, "{row}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_have_every_column_and_ascending_keys() {
        let generator = Generator::new(0.001);
        for table in Table::ALL {
            let mut csv = Vec::new();
            generator.write_csv(table, &mut csv).unwrap();
            let is_key = |(name, _): &(&str, &str)| table.primary_key().contains(name);
            let key = |line: &str| -> Vec<u64> {
                let unquoted: String = line.split('"').step_by(2).collect();
                assert_eq!(unquoted.split(',').count(), table.columns().len(), "{line}");
                let fields = unquoted.split(',').zip(table.columns());
                fields.filter(|(_, column)| is_key(column)).map(|(field, _)| field.parse().unwrap()).collect()
            };
            let keys: Vec<_> = String::from_utf8(csv).unwrap().lines().map(key).collect();
            assert!(keys.len() >= 5 && keys.is_sorted_by(|a, b| a < b), "{table:?}");
        }
    }
}
