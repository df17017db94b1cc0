//! The 22 queries with the specification's validation parameters, and their answers at scale factor 1.

use tpchgen::q_and_a::{answers_sf1, queries};

/// What each query's `:1`, `:2` and so on stand for. Query 11's fraction depends on the scale.
const PARAMETERS: [&[&str]; 22] = [
    &["90"],
    &["15", "BRASS", "EUROPE"],
    &["BUILDING", "1995-03-15"],
    &["1993-07-01"],
    &["ASIA", "1994-01-01"],
    &["1994-01-01", "0.06", "24"],
    &["FRANCE", "GERMANY"],
    &["BRAZIL", "AMERICA", "ECONOMY ANODIZED STEEL"],
    &["green"],
    &["1993-10-01"],
    &["GERMANY"],
    &["MAIL", "SHIP", "1994-01-01"],
    &["special", "requests"],
    &["1995-09-01"],
    &["1996-01-01"],
    &["Brand#45", "MEDIUM POLISHED", "49", "14", "23", "45", "19", "3", "36", "9"],
    &["Brand#23", "MED BOX"],
    &["300"],
    &["Brand#12", "Brand#23", "Brand#34", "1", "10", "20"],
    &["forest", "1994-01-01", "CANADA"],
    &["SAUDI ARABIA"],
    &["13", "31", "23", "29", "30", "18", "17"],
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Query(u8);

impl Query {
    pub fn all() -> impl Iterator<Item = Self> {
        (1..=PARAMETERS.len() as u8).map(Self)
    }

    /// From 1.
    pub fn number(self) -> u8 {
        self.0
    }

    /// One statement in PostgreSQL's dialect, with no semicolon. Query 15's view is a common table expression.
    pub fn sql(self, scale: f64) -> String {
        let mut sql = queries::query(self.0.into()).expect("a query's number is in range").to_owned();
        // From the last, so that `:1` does not eat `:10`.
        for (index, value) in PARAMETERS[usize::from(self.0) - 1].iter().enumerate().rev() {
            sql = sql.replace(&format!(":{}", index + 1), value);
        }
        let statements: Vec<&str> = sql.split(';').map(str::trim).collect();
        let select = statements[0];
        match self.0 {
            1 => select.replace("day (3)", "day"),
            2 | 18 | 21 => format!("{select}\nlimit 100"),
            3 => format!("{select}\nlimit 10"),
            10 => format!("{select}\nlimit 20"),
            11 => select.replace(":2", format!("{:.10}", 0.0001 / scale).trim_end_matches('0')),
            15 => {
                let view = select.replacen("create view", "with", 1).replacen(") as", ") as (", 1);
                format!("{view}\n)\n{}", statements[1]).replace(":s", "0")
            }
            _ => select.to_owned(),
        }
    }

    /// The published rows for scale factor 1, with numbers rounded to two places. See [`Self::check`] for their flaws.
    pub fn reference_answer(self) -> Vec<Vec<&'static str>> {
        let table = answers_sf1::answer(self.0.into()).expect("a query's number is in range");
        let rows = table.lines().filter(|line| !line.trim().is_empty()).skip(1);
        rows.map(|row| row.split('|').map(str::trim).collect()).collect()
    }

    /// Compares rows of text with the reference answer for scale factor 1, and describes the first difference.
    pub fn check<Cell: AsRef<str>>(self, rows: &[Vec<Cell>]) -> Result<(), String> {
        let reference = self.reference_answer();
        if rows.len() != reference.len() {
            return Err(format!("{} rows, not {}", rows.len(), reference.len()));
        }
        for (index, (row, expected)) in rows.iter().zip(&reference).enumerate() {
            let row: Vec<&str> = row.iter().map(|cell| cell.as_ref().trim()).collect();
            let agrees = |column: usize| self.cell_agrees(column, row[column], expected[column]);
            if row.len() != expected.len() || !(0..row.len()).all(agrees) {
                return Err(format!("row {} is {row:?}, not {expected:?}", index + 1));
            }
        }
        Ok(())
    }

    fn cell_agrees(self, column: usize, actual: &str, expected: &str) -> bool {
        match (self.0, column, actual.parse::<f64>(), expected.parse::<f64>()) {
            // The copy in `tpchgen` has lost the last two digits of these keys.
            (11, 0, ..) => actual.get(..actual.len().saturating_sub(2)) == Some(expected),
            // Published as 348406.02, where exact arithmetic gives 348406.054.
            (17, _, Ok(actual), Ok(expected)) => (actual - expected).abs() < 0.04,
            (_, _, Ok(actual), Ok(expected)) => (actual - expected).abs() < 0.0051,
            _ => actual == expected,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_query_is_one_statement_with_its_parameters_filled() {
        for query in Query::all() {
            let sql = query.sql(1.0);
            assert!(!sql.contains([':', ';']) && !sql.contains("view"), "{sql}");
            assert_eq!(sql.matches('(').count(), sql.matches(')').count(), "{sql}");
        }
        assert!(Query(16).sql(1.0).contains("(49, 14, 23, 45, 19, 3, 36, 9)"));
        assert!(Query(11).sql(0.01).contains("* 0.01\n"));
    }

    #[test]
    fn an_answer_must_round_to_the_reference() {
        assert_eq!(Query(6).check(&[vec!["123141078.2283"]]), Ok(()));
        for wrong in [vec![], vec![vec!["123141078.2383"]], vec![vec!["NaN"]], vec![vec!["123141078.23", "1"]]] {
            assert!(Query(6).check(&wrong).is_err(), "{wrong:?}");
        }
    }
}
