//! Seeded mutation for the tests named `fuzz_*`. `GC_FUZZ` multiplies their rounds, and `GC_SEED`
//! gives them other inputs.

use std::{
    env,
    panic::{AssertUnwindSafe, catch_unwind},
};

use fastrand::Rng;

/// What tends to break a parser, between spaces.
const AWKWARD: &str = "\0 \n \r \t \u{1b}[2J \u{a0} é ❯ \u{feff} \u{202e} 𝒳 ' \" \\ ` $( ) {{ }} [ ] { } \
    . .. / // # : , = - % ; \"\" [] null true -1 0 1 255 65536 4294967295 4294967296 \
    9223372036854775807 -9223372036854775808 18446744073709551615 1e999 gc-1 gc-999999999999999";

/// Gives `check` the samples, and then `rounds` mutations of them. It says whether the input was
/// taken, as each sample and some mutation must be.
pub(crate) fn fuzz(rounds: u64, samples: &[&str], check: impl Fn(&str) -> bool) {
    let number = |name| env::var(name).map_or(1, |text| text.parse().unwrap());
    let (rounds, mut rng) = (rounds * number("GC_FUZZ"), Rng::with_seed(number("GC_SEED")));
    samples.iter().for_each(|sample| assert!(check(sample), "{sample}"));
    let samples = Vec::from_iter(samples.iter().map(|sample| words(sample)));
    let (known, awkward) = (samples.concat(), Vec::from_iter(AWKWARD.split(' ').chain([" "])));
    let mut taken = 0;
    for _ in 0..rounds {
        let mut input = rng.choice(&samples).unwrap().clone();
        for _ in 0..1 << rng.u8(..4) {
            mutate(&mut input, &known, &awkward, &mut rng);
        }
        let input = input.concat();
        let verdict = catch_unwind(AssertUnwindSafe(|| check(&input)));
        taken += u64::from(verdict.unwrap_or_else(|_| panic!("the input was {input:?}")));
    }
    println!("{taken} of {rounds} inputs were taken");
    assert_ne!(taken, 0);
}

/// Each run of letters and digits, and each other character.
fn words(text: &str) -> Vec<&str> {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let pieces = text.split_inclusive(|letter| !is_word(letter));
    let parts = pieces.map(|piece| piece.split_at(piece.find(|it| !is_word(it)).unwrap_or(0)));
    parts.flat_map(<[_; 2]>::from).filter(|part| !part.is_empty()).collect()
}

fn mutate<'a>(input: &mut Vec<&'a str>, known: &[&'a str], awkward: &[&'a str], rng: &mut Rng) {
    let at = rng.usize(..=input.len());
    let end = input.len().min(at + rng.usize(1..12));
    match rng.u8(..8) {
        0 => drop(input.drain(at..end)),
        1 => drop(input.splice(at..at, input[at..end].repeat(rng.usize(1..40)))),
        2 => input.insert(at, rng.choice(awkward).unwrap()),
        3 => {
            let stretch = known[rng.usize(..known.len())..].iter().take(rng.usize(1..20));
            input.splice(at..at, stretch.copied());
        }
        // A word for a word and a number for a number keep the syntax, and so reach what lies behind it.
        _ => {
            let kind = |word: &str| {
                word.chars().last().filter(|it| it.is_alphanumeric()).map(char::is_numeric)
            };
            if let Some(word) = input[at..].iter_mut().find(|word| kind(word).is_some()) {
                let source = if rng.bool() { known } else { awkward };
                let alike = Vec::from_iter(source.iter().filter(|other| kind(other) == kind(word)));
                *word = rng.choice(alike).map_or(*word, |other| *other);
            }
        }
    }
}
