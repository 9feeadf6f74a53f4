//! Times each interface on small and large inputs, and prints nanoseconds for each event or delta.

use agui_benches::interfaces::cases;
use agui_benches::race::race;
use clap::Parser;

const SIZES: [usize; 4] = [12, 1_000, 10_000, 100_000];

#[derive(Parser)]
struct Options {
    /// Run only the cases whose `INTERFACE on SHAPE` contains this.
    #[arg(default_value = "")]
    filter: String,
    /// Cargo passes this to every benchmark. As a test, each case runs once and is not timed.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let options = Options::parse();
    let cases = cases().into_iter().filter(|case| format!("{case:?}").contains(&options.filter));
    if !options.bench {
        for mut one in cases.flat_map(|case| (case.build)(SIZES[0]).1) {
            _ = one.run();
        }
        return;
    }
    println!("{:42}{}  last tenfold", "", String::from_iter(SIZES.map(|size| format!("{size:9}"))));
    for case in cases {
        let (mut nanos, mut factors) = (Vec::new(), String::new());
        for size in SIZES {
            let (count, mut contestants) = (case.build)(size);
            let times = race(&mut contestants, 5);
            nanos.push(times[0].as_secs_f64() * 1e9 / count as f64);
            if let Some(peer) = contestants.get(1) {
                factors += &format!(" {:.2}×", times[1].div_duration_f64(times[0]));
                factors.extend((size == SIZES[3]).then(|| format!(" {}", peer.name)));
            }
        }
        let cells = String::from_iter(nanos.iter().map(|nanos| format!("{nanos:9.0}")));
        let growth = 10.0 * nanos[3] / nanos[2];
        println!("{:29}{:13}{cells}{growth:13.1}× {factors}", case.interface, case.shape);
    }
}
