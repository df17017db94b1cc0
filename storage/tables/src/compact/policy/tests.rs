//! Holds the policy to its bounds, on a model in which a file is a sorted list of numbers.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

const FILE_ROWS: usize = 64;
const HALF_FILE_LOG: usize = (FILE_ROWS / 2).ilog2() as usize;

#[derive(Clone, Copy)]
struct Row {
    key: u32,
    is_dead: bool,
    /// By merges of small files, and of overlapping ones.
    rewrites: [usize; 2],
}

struct Model {
    files: Vec<Vec<Row>>,
    merges_facts: bool,
    options: Options,
}

impl Model {
    fn new(merges_facts: bool) -> Self {
        Self { files: Vec::new(), merges_facts, options: Options { file_rows: FILE_ROWS, ..Options::default() } }
    }

    fn rows(&self) -> impl Iterator<Item = &Row> {
        self.files.iter().flatten()
    }

    fn cut(&self, mut rows: Vec<Row>) -> Vec<Vec<Row>> {
        rows.sort_by_key(|row| row.key);
        if self.merges_facts {
            rows.dedup_by_key(|row| row.key);
        }
        rows.chunks(FILE_ROWS).map(<[_]>::to_vec).collect()
    }

    fn add(&mut self, keys: impl Iterator<Item = u32>) {
        let rows: Vec<_> = keys.map(|key| Row { key, is_dead: false, rewrites: [0; 2] }).collect();
        let files: Vec<_> = rows.chunks(FILE_ROWS).flat_map(|chunk| self.cut(chunk.to_vec())).collect();
        self.files.extend(files);
    }

    fn ask<T>(&self, question: impl Fn(&Policy<'_>) -> T) -> T {
        let extent = |rows: &Vec<Row>| {
            let (first, last) = (rows[0].key, rows[rows.len() - 1].key + u32::from(self.merges_facts));
            let span = KeySpan { first: first.to_be_bytes().to_vec().into(), last: last.to_be_bytes().to_vec().into() };
            let (rows, dead) = (rows.len() as u64, rows.iter().filter(|row| row.is_dead).count() as u64);
            Extent { span, rows, dead, bytes: rows, decoded_bytes: rows, is_outdated: false }
        };
        question(&Policy { files: &self.files.iter().map(extent).collect::<Vec<_>>(), options: &self.options })
    }

    /// Does what is chosen, if anything is. Returns how many rows that wrote.
    fn step(&mut self, choose: impl Fn(&Policy<'_>) -> Option<Runs>, counter: Option<usize>) -> Option<usize> {
        let runs = self.ask(choose)?;
        assert!(runs.iter().all(|run| run.iter().flat_map(|&file| &self.files[file]).is_sorted_by_key(|row| row.key)));
        let mut inputs = runs.concat();
        inputs.sort_unstable();
        let mut rows: Vec<_> = inputs.iter().rev().flat_map(|&file| self.files.remove(file)).collect();
        rows.retain(|row| !row.is_dead);
        if let Some(counter) = counter {
            rows.iter_mut().for_each(|row| row.rewrites[counter] += 1);
        }
        let (written, files) = (rows.len(), self.cut(rows));
        self.files.splice(inputs[0]..inputs[0], files);
        Some(written)
    }

    fn settle(&mut self) {
        while self.step(|policy| policy.small_files(), Some(0)).is_some()
            || self.step(|policy| policy.overlapping_files(), Some(1)).is_some()
        {}
    }
}

/// Writes of one row to a few files, with keys that are random, few, ascending or nearly so.
fn write(model: &mut Model, random: &mut StdRng, seed: u64, step: u32) {
    let most_rows = [2, 24, 3 * FILE_ROWS][random.random_range(0..=seed as usize % 3)];
    let rows = random.random_range(1..most_rows) as u32;
    model.add((0..rows).map(|row| match seed / 3 % 4 {
        0 => random.random_range(0..1 << 30),
        1 => random.random_range(0..500),
        2 => step * 1000 + row,
        _ => step * 1000 + random.random_range(0..2500),
    }));
}

#[test]
fn a_busy_table_has_few_deltas_and_few_rewrites() {
    for seed in 0..24 {
        let (mut model, mut random) = (Model::new(seed >= 12), StdRng::seed_from_u64(seed));
        for step in 0..200 {
            write(&mut model, &mut random, seed, step);
            model.settle();
            let doublings = (model.rows().count() / (FILE_ROWS / 2)).max(1).ilog2() as usize;
            let (small, deltas) = model.ask(|policy| (policy.by_size().0.len(), policy.deltas()));
            assert!(small <= 8 + HALF_FILE_LOG, "seed {seed}: {small} small files");
            assert!(deltas - small <= 4 + doublings, "seed {seed}: {} runs", deltas - small);
        }
        let rows = model.rows().count();
        let mean = |counter: usize| model.rows().map(|row| row.rewrites[counter]).sum::<usize>().div_ceil(rows);
        // Where facts merge, a row stands for many that were written.
        if !model.merges_facts {
            assert!(mean(0) <= 8 + 2 * HALF_FILE_LOG, "seed {seed}: {} small merges of a row", mean(0));
            assert!(mean(1) <= (rows / (FILE_ROWS / 2)).ilog2() as usize, "seed {seed}: {} large merges", mean(1));
        }
    }
}

#[test]
fn an_ordered_load_is_never_rewritten() {
    let mut model = Model::new(false);
    model.add(0..100 * FILE_ROWS as u32);
    assert_eq!(model.ask(|policy| (policy.deltas(), policy.tidy(u64::MAX))), (1, None));
    model.settle();
    assert!(model.rows().all(|row| row.rewrites == [0, 0]));
}

#[test]
fn dead_rows_stay_under_a_quarter_at_three_rewrites_each() {
    for seed in 0..8 {
        let (mut model, mut random) = (Model::new(false), StdRng::seed_from_u64(seed));
        model.add((0..2000).map(|_| random.random_range(0..1 << 30)));
        let (mut killed, mut written) = (0, 0);
        while !model.files.is_empty() {
            let chance = random.random_range(0.01..0.4);
            for row in model.files.iter_mut().flatten().filter(|row| !row.is_dead) {
                row.is_dead = random.random_bool(chance);
                killed += usize::from(row.is_dead);
            }
            while let Some(rows) = model.step(|policy| policy.dead_rows(), None) {
                written += rows;
            }
            assert!(4 * model.rows().filter(|row| row.is_dead).count() <= model.rows().count(), "seed {seed}");
            assert!(written <= 3 * killed, "seed {seed}: {written} rows rewritten for {killed}");
        }
    }
}

#[test]
fn tidying_keeps_to_its_budget_and_without_one_leaves_a_clean_run() {
    for seed in 0..24 {
        let (mut model, mut random) = (Model::new(seed >= 12), StdRng::seed_from_u64(seed));
        model.options.merge_files = 2 + seed as usize % 5;
        (0..40).for_each(|step| write(&mut model, &mut random, seed, step));
        model.files.iter_mut().flatten().for_each(|row| row.is_dead = random.random_bool(0.02));

        for budget in [random.random_range(0..500), usize::MAX] {
            let mut steps = 0;
            while let Some(written) = model.step(|policy| policy.tidy(budget as u64), None) {
                steps += 1;
                assert!(written <= budget && steps < 200, "seed {seed}: step {steps} wrote {written} of {budget}");
            }
        }
        model.files.sort_by_key(|rows| (rows[0].key, rows[rows.len() - 1].key));
        let in_order = |a: &&Row, b: &&Row| a.key + u32::from(model.merges_facts) <= b.key;
        assert!(model.rows().is_sorted_by(in_order) && model.rows().all(|row| !row.is_dead), "seed {seed}");
        let are_both_small = |pair: &[Vec<Row>]| pair.iter().all(|rows| rows.len() < FILE_ROWS / 2);
        assert!(!model.files.windows(2).any(are_both_small), "seed {seed}");
    }
}
