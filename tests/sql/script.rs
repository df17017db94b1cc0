//! The format of a golden file, which psql can also run.
//!
//! ```text
//! -- A comment. A statement ends at a line that ends in a semicolon, and its answer follows.
//! CREATE TABLE t (n int) /*fulmar WITH (sort_by = 'n') */;
//! --> ok 0
//! COPY t FROM STDIN;
//! 7
//! \.
//! --> ok 1
//! ```
//!
//! Text between `/*fulmar` and `*/` is a comment to PostgreSQL and part of the statement for Fulmar.

const ANSWER_MARK: &str = "--> ";

#[derive(Default)]
pub struct Step {
    /// The step as written, comments before it included, without its answer.
    source: String,
    pub line: usize,
    pub sql: String,
    pub copy_data: Option<String>,
    pub answer: Vec<String>,
}

impl Step {
    pub fn fulmar_sql(&self) -> String {
        match self.sql.split_once("/*fulmar") {
            Some((before, after)) => before.to_owned() + &after.replacen("*/", "", 1),
            None => self.sql.clone(),
        }
    }

    pub fn verb(&self) -> &str {
        self.sql.split([' ', ';', '\n']).next().unwrap_or_default()
    }
}

pub fn parse(text: &str) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    let mut step = Step::default();
    for (index, line) in text.lines().enumerate() {
        if let Some(answer) = line.strip_prefix(ANSWER_MARK) {
            steps.last_mut().expect("an answer follows a statement").answer.push(answer.into());
            continue;
        }
        let terminated = format!("{line}\n");
        step.source += &terminated;
        match &mut step.copy_data {
            Some(_) if line == "\\." => steps.push(std::mem::take(&mut step)),
            Some(data) => *data += &terminated,
            None if step.sql.is_empty() && (line.is_empty() || line.starts_with("--")) => {}
            None => {
                step.sql += &terminated;
                step.line = index + 1;
                if line.ends_with(';') && step.sql.contains("FROM STDIN") {
                    step.copy_data = Some(String::new());
                } else if line.ends_with(';') {
                    steps.push(std::mem::take(&mut step));
                }
            }
        }
    }
    assert!(step.sql.is_empty(), "the statement at line {} does not end", step.line);
    steps
}

pub fn print(steps: &[Step]) -> String {
    let mut text = String::new();
    for step in steps {
        text += &step.source;
        text.extend(step.answer.iter().map(|line| format!("{ANSWER_MARK}{line}\n")));
    }
    text
}
