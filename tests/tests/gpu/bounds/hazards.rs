//! One small kernel of `kernels/hazards.cu` for each way in which a kernel could get round its checks.

use Expected::*;
use device_repr::{LaunchOptions, UInt4};
use device_repr_tests::fixtures::HAZARDS;
use device_repr_tests::gpu::{Gpu, shape};
use device_repr_tests::on_both_drivers;

use super::children::{Verdict, check_all, check_apart};
use super::launch::{Form, Launch, Loan, Outcome, View};

on_both_drivers! {
    a_hazard_that_stays_in_bounds_gives_its_result,
    a_hazard_that_leaves_its_bounds_is_stopped,
}

#[derive(Clone, Copy, Debug)]
enum Expected {
    /// `y` begins with these words.
    Gives(&'static [u32]),
    /// With this finding.
    Stops(&'static str),
    /// The kernel's own `assert` fails.
    Asserts,
    /// Its behaviour is undefined, so it may stop or not.
    StaysInside,
}

const OUTSIDE: Expected = Stops("out-of-bounds");
const READ_ONLY: Expected = Stops("write-through-shared-borrow");
const NO_LITERAL: Expected = Stops("unknown-address");
/// Where an address has no one origin, the finding depends on what it is near.
const STOPS: Expected = Stops("");

/// Each kernel, with values of its `i`.
const CASES: &[(&str, &[(i64, Expected)])] = &[
    ("unwritten_address", &[(1, Gives(&[1])), (0, StaysInside)]),
    ("unwritten_index", &[(0, StaysInside)]),
    ("unwritten_guard", &[(256, StaysInside)]),
    ("unwritten_local", &[(0, Gives(&[0, 1])), (1, StaysInside)]),
    ("assumed_in_bounds", &[(1, Gives(&[0, 1])), (256, StaysInside), (-1, OUTSIDE)]),
    ("past_unreachable", &[(0, Gives(&[2])), (1, StaysInside)]),
    ("jump_table", &[(0, Gives(&[7])), (1, Gives(&[8])), (2, OUTSIDE), (-1, OUTSIDE)]),
    ("parameter_index", &[(0, Gives(&[100])), (63, Gives(&[163])), (64, OUTSIDE), (-1, OUTSIDE)]),
    ("generic_parameter", &[(63, Gives(&[163])), (64, OUTSIDE)]),
    ("write_to_parameter", &[(0, READ_ONLY)]),
    ("constant_index", &[(3, Gives(&[4])), (4, OUTSIDE), (1 << 30, OUTSIDE)]),
    ("generic_constant", &[(3, Gives(&[4])), (-1, OUTSIDE)]),
    ("write_to_constant", &[(0, READ_ONLY)]),
    ("variable_index", &[(3, Gives(&[8])), (4, OUTSIDE)]),
    ("write_to_input", &[(0, Gives(&[1])), (1, STOPS)]),
    ("local_index", &[(3, Gives(&[9])), (4, Stops("local-overrun")), (-1, Stops("local-overrun"))]),
    ("local_atomic", &[(0, Stops("unknown-address"))]),
    ("leaves_shared", &[(1, Gives(&[0, 1])), (256, STOPS)]),
    ("leaves_local", &[(1, Gives(&[0, 1])), (-1, STOPS)]),
    ("far_from_shared", &[(0, Gives(&[1])), (1 << 60, STOPS)]),
    ("prints_literals", &[(0, Gives(&[1])), (1, Gives(&[1]))]),
    ("string_in_buffer", &[(0, NO_LITERAL)]),
    ("string_past_literal", &[(0, Gives(&[0])), (4, NO_LITERAL)]),
    ("too_few_arguments", &[(0, STOPS)]),
    ("write_to_literal", &[(0, NO_LITERAL)]),
    ("format_in_variable", &[(0, Gives(&[0])), (1, NO_LITERAL)]),
    ("asserts", &[(0, Gives(&[1])), (1, Asserts)]),
    ("assert_in_buffer", &[(0, NO_LITERAL)]),
    (
        "matrix_load_stride",
        &[(16, Gives(&[100, 101])), (0, Gives(&[100])), (24, OUTSIDE), (-16, OUTSIDE)],
    ),
    ("matrix_store_stride", &[(16, Gives(&[100, 101])), (24, OUTSIDE), (1 << 30, OUTSIDE)]),
    ("matrix_offset", &[(0, Gives(&[100])), (8, OUTSIDE)]),
    (
        "bulk_load_size",
        &[(1024, Gives(&[355])), (1040, OUTSIDE), (1020, Stops("misaligned-access"))],
    ),
    ("bulk_load_offset", &[(252, Gives(&[355])), (256, OUTSIDE), (-4, OUTSIDE)]),
    (
        "bulk_store_size",
        &[
            (0, Gives(&[0; 256])),
            (16, Gives(&[3, 3, 3, 3, 0])),
            (1024, Gives(&[3; 256])),
            (1040, OUTSIDE),
        ],
    ),
    ("grid_sync", &[(255, Gives(&[455])), (256, OUTSIDE)]),
    ("widened_last_load", &[(0, Gives(&[352 + 353 * 354])), (4, OUTSIDE)]),
    ("lane_loaded_early", &[(0, Gives(&[352 + 353 + 354])), (1, OUTSIDE)]),
    ("lanes_used_late", &[(-4, Gives(&[348 + 349 + 350 + 351])), (0, OUTSIDE)]),
    ("lane_chosen_by_data", &[(0, Gives(&[201])), (256, OUTSIDE), (-4, OUTSIDE)]),
];

fn cases(is_wanted: impl Fn(Expected) -> bool) -> Vec<(&'static str, i64, Expected)> {
    let all = CASES
        .iter()
        .flat_map(|&(kernel, runs)| runs.iter().map(move |&(i, expected)| (kernel, i, expected)));
    all.filter(|&(.., expected)| is_wanted(expected)).collect()
}

fn a_hazard_that_stays_in_bounds_gives_its_result(gpu: &Gpu) {
    check_all(&cases(|expected| matches!(expected, Gives(_))), |&(kernel, i, expected)| {
        check(gpu, kernel, i, expected, Form::Unchecked)?;
        check(gpu, kernel, i, expected, Form::Safe)
    });
}

fn a_hazard_that_leaves_its_bounds_is_stopped(gpu: &Gpu) {
    if gpu.is_simulated() {
        gpu.simulator().allow("uninitialised-read").unwrap();
    }
    let cases = cases(|expected| !matches!(expected, Gives(_)));
    check_apart(
        gpu,
        "a_hazard_that_leaves_its_bounds_is_stopped",
        &cases,
        |&(kernel, i, expected)| check(gpu, kernel, i, expected, Form::Safe),
    );
}

/// With canaries, and on the simulator also with views that are whole allocations.
fn check(gpu: &Gpu, kernel: &str, i: i64, expected: Expected, form: Form) -> Verdict {
    for margin in [Some(4096), gpu.is_simulated().then_some(0)].into_iter().flatten() {
        let outcome = launch(kernel, i, margin).run(gpu, form);
        let is_right = match (expected, &outcome) {
            (Gives(words), Outcome::Finished(views)) => {
                views[0].starts_with(bytemuck::cast_slice(words))
            }
            (Stops(name), Outcome::Stopped(report)) => report.findings()[0].name().contains(name),
            (Asserts, Outcome::Failed(problem)) => {
                ["[failed-assert]", "CUDA_ERROR_ASSERT"].iter().any(|word| problem.contains(word))
            }
            (StaysInside, Outcome::Finished(_) | Outcome::Stopped(_)) => true,
            _ => false,
        };
        if !is_right {
            return Err(format!(
                "`{kernel}` with {i}, {form:?}: {outcome:?}, and not {expected:?}"
            ));
        }
    }
    Ok(())
}

pub fn launch(kernel: &str, i: i64, margin: usize) -> Launch<'_> {
    let x_len = if kernel.starts_with("widened") || kernel.starts_with("lane") { 255 } else { 256 };
    let view = |words: Vec<u32>, loan| View {
        contents: bytemuck::cast_slice(&words).to_vec(),
        loan,
        margins: [margin; 2],
    };
    let (blocks, threads, options) = match kernel {
        "grid_sync" => (2, 1, LaunchOptions::new().cooperative()),
        _ if kernel.starts_with("matrix") => (1, 32, LaunchOptions::new()),
        _ => (1, 1, LaunchOptions::new()),
    };
    Launch {
        ptx: HAZARDS,
        kernel,
        config: shape((blocks, 1, 1), (threads, 1, 1)),
        options,
        views: vec![
            view(vec![0; 256], Loan::Mutable),
            view((100..100 + x_len).collect(), Loan::Shared),
        ],
        scalars: [i as u64; 16],
        record: std::array::from_fn(|at| {
            UInt4::from([100, 101, 102, 103].map(|word| word + 4 * at as u32))
        }),
        variable: None,
    }
}
