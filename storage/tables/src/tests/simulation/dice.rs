//! A run's one source of chance.

use std::ops::Range;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

pub(crate) struct Dice(SmallRng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(SmallRng::seed_from_u64(seed))
    }

    pub fn seed(&mut self) -> u64 {
        self.0.random()
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.0.random_range(0..end)
    }

    pub fn int(&mut self, range: Range<i64>) -> i64 {
        self.0.random_range(range)
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        self.below(100) < chance
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn any<T>(&mut self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        let mut choices: Vec<T> = choices.into_iter().collect();
        (!choices.is_empty()).then(|| choices.swap_remove(self.below(choices.len())))
    }

    pub fn weighted<T: Copy>(&mut self, choices: &[(usize, T)]) -> T {
        let mut left = self.below(choices.iter().map(|(weight, _)| weight).sum());
        let passes = |&&(weight, _): &&(usize, T)| left.checked_sub(weight).map(|rest| left = rest).is_none();
        choices.iter().find(passes).expect("the weights add up").1
    }

    /// Up to `most` of the choices, in any order.
    pub fn some<T>(&mut self, mut choices: Vec<T>, most: usize) -> Vec<T> {
        let count = self.below(most.min(choices.len()) + 1);
        (0..count).map(|_| choices.swap_remove(self.below(choices.len()))).collect()
    }
}
