//! Launches of the kernels in `kernels/dry_run.cu`, each with its right outcome.

use device_repr::{DevicePointer, DeviceRepr, DryRun, DryRunOutcome};

#[derive(Clone, Copy, Debug)]
enum Argument {
    /// A `&` and a `&mut` buffer that the launch uses to the last of this many bytes.
    In(usize),
    Out(usize),
    /// A `&mut` buffer whose use depends on data, and of which nothing is certain.
    Uncertain,
    /// A `&` buffer of which this many bytes are certain, and more may be used.
    AtLeast(usize),
    /// A `&` buffer of this many bytes that starts 4 bytes past an aligned address.
    Misaligned(usize),
    Null,
    Int(i32),
    Long(u64),
    Float(f32),
}

#[derive(Clone, Copy, Debug)]
struct Case {
    kernel: &'static str,
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
    arguments: &'static [Argument],
    finding: Option<&'static str>,
}

const fn case(kernel: &'static str, grid: u32, block: u32, arguments: &'static [Argument]) -> Case {
    Case { kernel, grid: [grid, 1, 1], block: [block, 1, 1], shared: 0, arguments, finding: None }
}

impl Case {
    const fn finds(self, finding: &'static str) -> Self {
        Self { finding: Some(finding), ..self }
    }
}

use Argument::*;

const CASES: &[Case] = &[
    case("scale", 7813, 128, &[Out(4_000_012), In(4_000_012), Float(0.5), Int(1_000_003)]),
    case("scale", 2, 128, &[Null, Null, Float(0.5), Int(0)]),
    case("strided", 3, 96, &[Out(2 * 5_003), Long(5_003)]),
    case("row_sums", 2, 64, &[Out(4 * 77), In(4 * 77 * 21), Int(77), Int(21)]),
    Case {
        grid: [7, 5, 1],
        block: [16, 8, 1],
        ..case("transpose", 1, 1, &[Out(4 * 100 * 37), In(4 * 100 * 37), Int(100), Int(37)])
    },
    case("interior", 5, 64, &[Out(4 * 299), In(4 * 300), Int(300)]),
    case("repeat", 11, 128, &[Out(4 * 1300), In(4 * 91), Int(1300), Int(91)]),
    case("count", 4, 64, &[Out(4 * 24), Int(235)]),
    case("leaders", 9, 256, &[Out(4 * 70), Int(32), Int(70)]),
    case("leaders", 9, 24, &[Out(4 * 53), Int(4), Int(53)]),
    case("some_columns", 1, 32, &[Out(4 * 20), Int(5)]),
    case("quads", 1, 32, &[Out(128), In(512)]),
    case("through_calls", 6, 10, &[Out(4 * (5 * 16 + 10)), Int(16)]),
    Case { shared: 4 * 48, ..case("rotate", 1, 48, &[Out(4 * 48)]) },
    case("fixed_tile", 1, 64, &[Out(256)]),
    case("optional", 1, 32, &[Out(128), Null]),
    case("optional", 1, 32, &[Out(128), In(128)]),
    case("after_a_search", 1, 32, &[Out(128), AtLeast(4)]),
    Case {
        grid: [7, 9, 1],
        block: [16, 8, 1],
        ..case("bordered", 1, 1, &[Out(4 * (64 * 99 + 98)), Int(99), Int(66), Int(1)])
    },
    Case {
        block: [32, 32, 1],
        ..case("bordered", 1, 1, &[Out(4 * (6 * 10 + 7)), Int(10), Int(10), Int(3)])
    },
    case("permuted", 4, 256, &[Out(4 * 771), Int(771), Int(0)]),
    case("permuted", 4, 96, &[Out(4 * 345), Int(345), Int(1)]),
    case("permuted", 4, 256, &[Out(4 * 788), Int(788), Int(2)]),
    case("demands", 1, 32, &[Out(128), Int(8), Int(0)]),
    case("demands", 1, 19, &[Out(76), Int(8), Int(7)]),
    case("keeps", 1, 1, &[Out(64), In(64), Int(16)]),
    case("neighbours", 1, 8, &[Out(32), Int(32), Int(0)]),
    case("weighs", 1, 16, &[Int(7)]),
    case("warp_for_each_row", 25, 128, &[Out(400), Int(100)]),
    case("resamples", 4, 256, &[Out(1000), In(69_931), Int(70_000), Int(1000)]),
    // What depends on data.
    case("scatter", 1, 32, &[Uncertain, In(128)]),
    case("leaves_early", 1, 32, &[Uncertain, In(128)]),
    case("may_trap", 1, 32, &[Uncertain, In(128)]),
    case("changed_by_a_callee", 1, 32, &[Uncertain, In(128)]),
    case("local_table", 1, 32, &[Uncertain, In(128), Int(3)]),
    case("either", 1, 32, &[Uncertain, Uncertain, In(128)]),
    case("by_distance", 1, 32, &[Uncertain, Uncertain]),
    // Wrong launches.
    case("previous", 1, 32, &[Out(128), In(128)]).finds("out-of-bounds"),
    case("transpose", 1 << 16, 1024, &[Out(1 << 40), In(1 << 40), Int(1 << 26), Int(33)])
        .finds("out-of-bounds"),
    case("scale", 1, 32, &[Out(128), Null, Float(0.5), Int(32)]).finds("null-access"),
    case("scale", 1, 32, &[Out(128), Long(0), Float(0.5), Int(32)]).finds("null-access"),
    case("scale", 1, 32, &[Out(128), Long(32), Float(0.5), Int(32)]).finds("unknown-address"),
    case("quads", 1, 32, &[Out(128), Misaligned(512)]).finds("misaligned-access"),
    case("rotate", 1, 48, &[Out(4 * 48)]).finds("shared-memory-overrun"),
    Case { shared: 4 * 48 - 1, ..case("rotate", 1, 48, &[Out(4 * 48)]) }
        .finds("shared-memory-overrun"),
    case("fixed_tile", 1, 128, &[Out(512)]).finds("shared-memory-overrun"),
    case("count", 1, 10, &[In(4), Int(10)]).finds("write-through-shared-borrow"),
    case("demands", 1, 32, &[Out(128), Int(6), Int(0)]).finds("failed-assert"),
    case("demands", 1, 32, &[Out(128), Int(8), Int(7)]).finds("failed-assert"),
    case("neighbours", 1, 8, &[Out(32), Int(33), Int(0)]).finds("shared-memory-overrun"),
    case("neighbours", 1, 8, &[Out(32), Int(32), Int(-1)]).finds("shared-memory-overrun"),
    case("weighs", 1, 17, &[Int(7)]).finds("out-of-bounds"),
    case("weighs", 1, 16, &[Int(8)]).finds("out-of-bounds"),
    // Doubtful launches.
    case("scale", 7, 128, &[Out(4000), In(4000), Float(0.5), Int(1000)]).finds("grid-too-small"),
    case("warp_for_each_row", 1, 128, &[Out(400), Int(100)]).finds("grid-too-small"),
    Case {
        grid: [6, 9, 1],
        block: [16, 8, 1],
        ..case("bordered", 1, 1, &[Out(4 * 99 * 66), Int(99), Int(66), Int(1)])
    }
    .finds("grid-too-small"),
];

/// Loops of a hundred million iterations, which the dry run can skip only where an optimiser has
/// kept their counters in registers.
const LONG_LOOPS: &[Case] = &[
    case("strided", 3, 96, &[Out(2 * 30_000_000_001), Long(30_000_000_001)]),
    case("row_sums", 1, 32, &[Out(4 * 3), In(4 * 3 * 100_000_003), Int(3), Int(100_000_003)]),
];

/// Indices that wrap, which the dry run follows only in registers, and a loop that would overwrite its
/// own counter if that were in the frame.
const IN_REGISTERS: &[Case] = &[
    case("keeps", 1, 1, &[Out(400), In(400), Int(100)]).finds("local-overrun"),
    case("narrow_index", 50_000, 32, &[Out(5_000_000_000), Int(100_000)]).finds("index-overflow"),
    case("resamples", 400, 256, &[Out(102_400), In(70_000), Int(70_000), Int(102_400)])
        .finds("index-overflow"),
];

pub fn finding_names(outcome: &DryRunOutcome) -> Vec<&'static str> {
    outcome.report().findings().iter().map(|finding| finding.name()).collect()
}

/// Asserts the outcome of every launch, for any build of `dry_run.cu`.
pub fn assert_outcomes(ptx: &str, is_optimised: bool) {
    let only_optimised = [LONG_LOOPS, IN_REGISTERS].into_iter().filter(|_| is_optimised).flatten();
    for case in CASES.iter().chain(only_optimised) {
        let kernel = DryRun::new(ptx, case.kernel).unwrap();
        let (outcome, pointers) = run(case, kernel.clone(), None);
        let context = format!("{case:?}\n{}", outcome.report());
        assert_eq!(finding_names(&outcome), Vec::from_iter(case.finding), "{context}");
        if case.finding.is_some() {
            continue;
        }
        for (index, (argument, pointer)) in case.arguments.iter().zip(pointers).enumerate() {
            let Some(reach) = pointer.map(|pointer| outcome.reach(pointer)) else {
                continue;
            };
            let context = format!("argument {index}, {reach:?}, of {context}");
            match *argument {
                In(bytes) | Out(bytes) => {
                    assert!(reach.bytes == bytes as u64 && !reach.is_cut_short, "{context}");
                    // On the stack of a debug build, one buffer's address is not told from another's.
                    assert!(!reach.depends_on_data || !is_optimised, "{context}");
                    let (shorter, _) = run(case, kernel.clone(), Some(index));
                    assert_eq!(finding_names(&shorter), ["out-of-bounds"], "{context}");
                }
                AtLeast(bytes) => {
                    assert!(reach.bytes == bytes as u64 && reach.depends_on_data, "{context}")
                }
                _ => assert!(reach.bytes == 0 && reach.depends_on_data, "{context}"),
            }
        }
    }
    assert_nested_buffers(ptx);
    assert_no_finding_for_hashes(ptx);
}

/// The tables are so long that most indices would be inside them without their wrap too.
fn assert_no_finding_for_hashes(ptx: &str) {
    let mut launch = DryRun::new(ptx, "hashes").unwrap();
    let [slots, shifted] = [(); 2].map(|()| launch.buffer_mut::<u8>(1 << 46));
    let outcome = launch
        .grid([9, 1, 1])
        .block([64, 1, 1])
        .arg(&slots)
        .arg(&shifted)
        .arg(&1000)
        .run()
        .unwrap();
    assert!(outcome.report().findings().is_empty(), "{}", outcome.report());
}

/// Runs the launch, with one byte less for the argument `shortened`.
fn run(
    case: &Case,
    mut launch: DryRun,
    shortened: Option<usize>,
) -> (DryRunOutcome, Vec<Option<DevicePointer<u8>>>) {
    launch.grid(case.grid).block(case.block).shared_mem_bytes(case.shared);
    let mut pointers = Vec::new();
    for (index, argument) in case.arguments.iter().enumerate() {
        let missing = usize::from(shortened == Some(index));
        let pointer = match *argument {
            In(bytes) | AtLeast(bytes) => Some(launch.buffer(bytes - missing)),
            Out(bytes) => Some(launch.buffer_mut(bytes - missing)),
            Uncertain => Some(launch.buffer_mut(1)),
            Misaligned(bytes) => {
                let aligned = launch.buffer(bytes);
                Some(launch.misalign(aligned, 4))
            }
            Null | Int(_) | Long(_) | Float(_) => None,
        };
        match argument {
            Int(value) => launch.arg(value),
            Long(value) => launch.arg(value),
            Float(value) => launch.arg(value),
            _ => launch.arg(&pointer.unwrap_or_default()),
        };
        pointers.push(pointer);
    }
    (launch.run().unwrap(), pointers)
}

#[derive(Clone, Copy, Debug, DeviceRepr)]
#[repr(C)]
pub struct Layer {
    pub weights: DevicePointer<f32>,
    pub n: u32,
}

#[derive(Clone, Copy, Debug, DeviceRepr)]
#[repr(C)]
pub struct Network {
    pub out: DevicePointer<f32>,
    pub layers: [Layer; 2],
}

/// The kernel picks one of the layers at run time, through the parameter's address or a copy of it.
fn assert_nested_buffers(ptx: &str) {
    for (which, expected) in [(0_i32, [40, 40, 0]), (1, [200, 0, 200])] {
        let mut launch = DryRun::new(ptx, "nested").unwrap();
        let out = launch.buffer_mut(50);
        let layers = [10, 50].map(|n| Layer { weights: launch.buffer(n), n: n as u32 });
        let outcome =
            launch.block([64, 1, 1]).arg(&Network { out, layers }).arg(&which).run().unwrap();
        let buffers = [out, layers[0].weights, layers[1].weights];
        assert_eq!(
            buffers.map(|buffer| outcome.reach(buffer).bytes),
            expected,
            "{}",
            outcome.report()
        );
        assert!(outcome.report().findings().is_empty(), "{}", outcome.report());
    }
}
