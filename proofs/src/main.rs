//! tmp
fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    for world in
        gc_proofs::worlds().into_iter().filter(|w| args.iter().any(|a| w.name.starts_with(a)))
    {
        print!("{} ", world.name);
        use std::io::Write;
        std::io::stdout().flush().unwrap();
        match gc_model::check(world) {
            Ok(s) => println!(
                "{} states {} steps {:.1?} {}",
                s.states,
                s.steps,
                s.time,
                s.exercised.join(" ")
            ),
            Err(e) => println!("FAIL {e}"),
        }
    }
}
