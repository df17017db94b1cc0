//! Prints a plan in the two layouts of PostgreSQL's EXPLAIN.

use fulmar_binder::ExplainOptions;
use fulmar_exec::PlanStep;
use fulmar_types::{Error, Result};
use serde::ser::{Serialize, SerializeMap, Serializer};

/// What running a statement showed.
#[derive(Clone, Copy)]
pub struct Totals {
    pub rows: u64,
    pub milliseconds: f64,
}

/// `stages` run one after another.
pub fn print(stages: &[PlanStep], totals: Option<Totals>, options: ExplainOptions) -> Result<Vec<String>> {
    let totals = totals.filter(|_| options.summary);
    if options.json {
        let last = |at: usize| totals.filter(|_| at + 1 == stages.len());
        let stages = stages.iter().enumerate().map(|(at, step)| Stage(Step(step, options.costs), last(at)));
        return Ok(vec![serde_json::to_string_pretty(&stages.collect::<Vec<_>>()).map_err(Error::internal)?]);
    }
    let mut lines = Vec::new();
    stages.iter().for_each(|stage| add_lines(stage, 0, options.costs, &mut lines));
    if let Some(Totals { rows, milliseconds }) = totals {
        lines.extend([format!("Rows: {rows}"), format!("Execution Time: {milliseconds:.3} ms")]);
    }
    Ok(lines)
}

fn add_lines(step: &PlanStep, depth: usize, costs: bool, lines: &mut Vec<String>) {
    let arrow = if depth == 0 { String::new() } else { format!("{}->  ", " ".repeat(depth * 6 - 4)) };
    let estimate =
        format!("  (cost={:.2}..{:.2} rows={:.0} width={})", step.startup_cost, step.cost, step.rows, step.width);
    let actual = step.actual_rows.map(|rows| format!(" (actual rows={rows})")).unwrap_or_default();
    lines.push(format!("{arrow}{}{}{actual}", step.title, if costs { &estimate } else { "" }));
    lines.extend(step.details.iter().map(|(label, text)| format!("{}{label}: {text}", " ".repeat(depth * 6 + 2))));
    step.inputs.iter().for_each(|input| add_lines(input, depth + 1, costs, lines));
}

struct Stage<'a>(Step<'a>, Option<Totals>);

/// With whether to show its costs.
struct Step<'a>(&'a PlanStep, bool);

impl Serialize for Stage<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry("Plan", &self.0)?;
        if let Some(Totals { rows, milliseconds }) = self.1 {
            object.serialize_entry("Rows", &rows)?;
            object.serialize_entry("Execution Time", &rounded(milliseconds, 1000.0))?;
        }
        object.end()
    }
}

impl Serialize for Step<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let (&Self(step, costs), mut object) = (self, serializer.serialize_map(None)?);
        let (kind, subject) = step.title.split_once(" on ").unzip();
        object.serialize_entry("Node Type", kind.unwrap_or(&step.title))?;
        if let Some(subject) = subject {
            object.serialize_entry(
                if kind == Some("Function Scan") { "Function Name" } else { "Relation Name" },
                subject,
            )?;
        }
        if costs {
            object.serialize_entry("Startup Cost", &rounded(step.startup_cost, 100.0))?;
            object.serialize_entry("Total Cost", &rounded(step.cost, 100.0))?;
            object.serialize_entry("Plan Rows", &(step.rows.round() as u64))?;
            object.serialize_entry("Plan Width", &step.width)?;
        }
        if let Some(rows) = step.actual_rows {
            object.serialize_entry("Actual Rows", &rows)?;
        }
        // An object has each key once, and a lookup may filter or compute more than once.
        for (at, (label, _)) in step.details.iter().enumerate() {
            if step.details[..at].iter().all(|(earlier, _)| earlier != label) {
                let texts = step.details.iter().filter(|(other, _)| other == label).map(|(_, text)| text.as_str());
                object.serialize_entry(label, &texts.collect::<Vec<_>>().join("; "))?;
            }
        }
        if !step.inputs.is_empty() {
            object.serialize_entry("Plans", &step.inputs.iter().map(|input| Self(input, costs)).collect::<Vec<_>>())?;
        }
        object.end()
    }
}

fn rounded(number: f64, parts: f64) -> f64 {
    (number * parts).round() / parts
}
