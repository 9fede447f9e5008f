//! Makes each case of the matrix a test of its own.

use std::{error::Error, process::ExitCode};

use gc_tests::matrix::{self, Stage, Step};
use libtest_mimic::{Arguments, Trial};

/// `gc-core` decides nothing yet.
struct NoCity;

impl Stage for NoCity {
    fn play(&mut self, _: &Step) -> Result<serde_json::Value, String> {
        Err("gc-core has no such behaviour".into())
    }
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let cases = matrix::load_cases()?;
    let product = matrix::check_product(&cases);
    let mut trials = vec![Trial::test("every_cell_of_the_product_has_one_case", || Ok(product?))];
    for case in cases.into_iter().filter(|case| case.impossible.is_none()) {
        trials.push(Trial::test(case.name.clone(), move || Ok(matrix::run(&case, Ok(NoCity))?)));
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}
