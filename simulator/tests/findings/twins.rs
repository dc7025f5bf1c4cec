//! Tables of sketches, each named for its finding. A line that begins `- ` is only in the faulty
//! kernel, and one that begins `+ ` only in its mended twin. A sketch with neither is correct.

use super::check_all;
use crate::case::{Case, Outcome};
use crate::oracle::assemble::assemble;
use crate::sketch::{Sketch, sketch, sketches};

type Expectations = Vec<(Case, Option<&'static str>)>;

fn twins(Sketch { name, options, text }: Sketch, finding: &'static str) -> Expectations {
    let version = |own: &str, other: &str| -> String {
        let lines = text.split_inclusive('\n').filter(|line| !line.starts_with(other));
        lines.map(|line| line.strip_prefix(own).unwrap_or(line)).collect()
    };
    let (faulty, mended) = (version("- ", "+ "), version("+ ", "- "));
    if faulty == mended {
        return vec![(sketch(name, options, text), None)];
    }
    vec![
        (sketch(name, options, &faulty), Some(finding)),
        (sketch(&format!("{name}, mended"), options, &mended), None),
    ]
}

/// The races that any memory can have, in the memory of `finding`.
fn races(finding: &'static str) -> Expectations {
    let (space, lines) = match finding {
        "shared-race" => (
            ".shared",
            "mad.lo.u32 %r0, %thread, 16, %tile; st.shared.v2.u64 [%r0], {0, 0}; bar.sync 0; \
             cvt.u64.u32 %cells, %tile;",
        ),
        "global-race" => (".global", "mov.u64 %cells, %out;"),
        _ => return Vec::new(),
    };
    let generic = format!("{lines} cvta{space}.u64 %cells, %cells;");
    let mut cases = Vec::new();
    for (way, space, lines) in [("", space, lines), (", generic", "", &generic)] {
        for Sketch { name, options, text } in sketches(include_str!("tables/races.txt")) {
            let text = text.replace(".SPACE", space);
            let text = format!(
                ".reg .b64 %cells, %cell; {lines} mad.wide.u32 %cell, %thread, 4, %cells;\n{text}"
            );
            cases.extend(twins(
                Sketch { name: &format!("{name}{way}"), options, text: &text },
                finding,
            ));
        }
    }
    cases
}

fn cases(finding: &'static str, table: &str) -> Expectations {
    sketches(table).flat_map(|sketch| twins(sketch, finding)).chain(races(finding)).collect()
}

/// Where a finding can be allowed, each faulty kernel gets past it.
fn check_allowed(cases: &Expectations) {
    for (case, finding) in cases {
        let (Some(finding), simulator) = (finding, device_repr_simulator::start().unwrap()) else {
            continue;
        };
        if simulator.allow(finding).is_ok() {
            let Outcome { output, faults } = case.simulate_on(simulator);
            assert!(
                faults.iter().all(|fault| fault.name() != *finding),
                "{}: {faults:?}",
                case.name
            );
            assert!(output.is_ok() || !faults.is_empty(), "{}: {output:?}", case.name);
        }
    }
}

macro_rules! tables {
    ($($test:ident $finding:literal,)*) => {
        $(#[test]
        fn $test() {
            let cases = cases($finding, include_str!(concat!("tables/", $finding, ".txt")));
            check_allowed(&cases);
            check_all(cases);
        })*

        #[test]
        #[ignore = "needs ptxas"]
        fn every_kernel_is_valid() {
            let all = [$(cases($finding, include_str!(concat!("tables/", $finding, ".txt"))),)*];
            assemble(&all.into_iter().flatten().map(|(case, _)| case).collect::<Vec<_>>());
        }
    };
}

tables! {
    out_of_bounds "out-of-bounds",
    null_access "null-access",
    use_after_free "use-after-free",
    unknown_address "unknown-address",
    misaligned_access "misaligned-access",
    shared_memory_overrun "shared-memory-overrun",
    local_overrun "local-overrun",
    shared_race "shared-race",
    global_race "global-race",
    uninitialised_read "uninitialised-read",
    barrier_divergence "barrier-divergence",
    deadlock "deadlock",
    failed_assert "failed-assert",
    trap "trap",
    simulator_limit "simulator-limit",
    not_simulated "not-simulated",
}
