//! Alternating rounds, medians and tables.

use std::process::Stdio;
use std::time::Instant;

use crate::support::Command;

/// Something to measure. Each call is one round, and gives `N` figures.
pub struct Contender<'a, const N: usize> {
    name: String,
    round: Box<dyn FnMut() -> [f64; N] + 'a>,
}

impl<'a, const N: usize> Contender<'a, N> {
    pub fn new(name: impl Into<String>, round: impl FnMut() -> [f64; N] + 'a) -> Self {
        Self {
            name: name.into(),
            round: Box::new(round),
        }
    }
}

pub fn rounds() -> usize {
    std::env::var("RAMEKIN_BENCH_ROUNDS").map_or(15, |rounds| rounds.parse().unwrap())
}

/// The median of each figure of each contender. They take turns, so that a change in the machine's
/// load falls on all alike, and a first round that warms every cache is not counted.
pub fn race<const N: usize>(mut contenders: Vec<Contender<'_, N>>) -> Vec<(String, [f64; N])> {
    let mut samples = vec![Vec::new(); contenders.len()];
    for _ in 0..=rounds() {
        for (contender, samples) in contenders.iter_mut().zip(&mut samples) {
            samples.push((contender.round)());
        }
    }
    let medians = samples.iter().map(|samples| {
        std::array::from_fn(|figure| median(samples[1..].iter().map(|sample| sample[figure])))
    });
    contenders
        .into_iter()
        .map(|contender| contender.name)
        .zip(medians)
        .collect()
}

pub fn median(samples: impl Iterator<Item = f64>) -> f64 {
    let mut samples: Vec<_> = samples.collect();
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() - 1) / 2].midpoint(samples[samples.len() / 2])
}

/// Races the contenders and prints each one's last figure as a ratio to the first contender's.
pub fn compare<const N: usize>(
    columns: [&str; N],
    contenders: Vec<Contender<'_, N>>,
) -> Vec<(String, [f64; N])> {
    let results = race(contenders);
    let baseline = results[0].1[N - 1];
    heading(&[&columns[..], &["Ratio"]].concat());
    for (name, figures) in &results {
        row(name, figures, figures[N - 1] / baseline);
    }
    results
}

pub fn heading(columns: &[&str]) {
    println!(
        "| | {} |\n|---|{}",
        columns.join(" | "),
        "--:|".repeat(columns.len())
    );
}

pub fn row(name: &str, figures: &[f64], ratio: f64) {
    let show = |&figure: &f64| format!("{figure:.*}", if figure < 20.0 { 2 } else { 0 });
    let figures: Vec<_> = figures.iter().map(show).collect();
    println!("| {name} | {} | {ratio:.2}x |", figures.join(" | "));
}

/// How long a command takes to succeed.
pub fn milliseconds(command: Command) -> f64 {
    let mut command = command.into_std();
    command.stdin(Stdio::null());
    let start = Instant::now();
    let output = command.output().unwrap();
    let elapsed = start.elapsed();
    assert!(output.status.success(), "{command:?}: {output:?}");
    elapsed.as_secs_f64() * 1e3
}
