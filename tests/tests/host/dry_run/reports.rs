//! How the findings of a dry run read, and what its interface does with wrong input.

use device_repr::cudarc::driver::LaunchConfig;
use device_repr::{DevicePointer, DryRun, Error, Level, Policy};
use device_repr_tests::dry_run::cases::{Layer, Network, finding_names};
use device_repr_tests::fixtures::{DRY_RUN, TRITON_SCALE_ADD};

/// Where `text` first stands in the source of `DRY_RUN`, as a report gives it.
pub fn source(text: &str) -> String {
    let mut lines = include_str!("../../../kernels/dry_run.cu").lines();
    format!("dry_run.cu:{}", lines.position(|line| line.contains(text)).unwrap() + 1)
}

/// `scale` over 256 elements, with `out_len` of them in its output.
fn scale(out_len: usize) -> DryRun {
    let mut launch = DryRun::new(DRY_RUN, "scale").unwrap();
    let (out, input) = (launch.buffer_mut::<f32>(out_len), launch.buffer::<f32>(256));
    launch.config(LaunchConfig::for_num_elems(256));
    launch.arg(&out).arg(&input).arg(&2.0_f32).arg(&256_u32);
    launch
}

#[test]
fn a_refusal_gives_the_element_the_thread_the_line_and_the_length_needed() {
    let expected = "\
launch of `scale` refused

  error: argument 1, `out`: the kernel writes element 255, and the buffer has 128 [out-of-bounds]
    in thread (255, 0, 0) of block (0, 0, 0), at dry_run.cu:26, with n = 256

  help: this launch needs at least 256 elements in `out`, or a smaller `n`

  checked against: a dry run of the kernel's body";
    assert_eq!(scale(128).run().unwrap().report().to_string(), expected);
}

#[test]
fn a_buffer_inside_a_struct_is_named_by_its_path() {
    let mut launch = DryRun::new(DRY_RUN, "nested").unwrap();
    let layers = [(8, 8), (9, 10)].map(|(len, n)| Layer { weights: launch.buffer(len), n });
    let network = Network { out: launch.buffer_mut(10), layers };
    let outcome = launch.block([32, 1, 1]).arg(&network).arg(&1).run().unwrap();
    let finding = &outcome.report().findings()[0];
    assert_eq!(finding.path(), Some("network.layers[1].weights"));
    assert_eq!(finding.message(), "the kernel reads element 9, and the buffer has 9");
    assert!(finding.witness().unwrap().contains("network.layers[1].n = 10"), "{finding}");
}

#[test]
fn each_finding_says_what_is_wrong_and_what_to_do() {
    type Prepare = fn(&mut DryRun) -> DevicePointer<i32>;

    let cases: [(&str, Prepare, &str, &str, &str); 4] = [
        (
            "previous",
            |launch| launch.buffer(32),
            "out-of-bounds",
            "the kernel reads element -2, before the start of the buffer",
            "check the index into `in`",
        ),
        (
            "quads",
            |_| DevicePointer::null(),
            "null-access",
            "it is null, and the kernel reads through it",
            "pass a buffer for `in`",
        ),
        (
            "quads",
            |launch| {
                let aligned = launch.buffer(128);
                launch.misalign(aligned, 8)
            },
            "misaligned-access",
            "reads 16 bytes at once from byte 0, whose address is 8 past a multiple of 16",
            "start `in` at a multiple of 16 bytes",
        ),
        (
            "quads",
            |_| DevicePointer::from_address(0x100),
            "unknown-address",
            "reads address 0x100, which the device cannot reach",
            "pass the address of device memory",
        ),
    ];
    for (kernel, second, name, problem, help) in cases {
        let mut launch = DryRun::new(DRY_RUN, kernel).unwrap();
        let (first, second) = (launch.buffer_mut::<i32>(32), second(&mut launch));
        let outcome = launch.block([32, 1, 1]).arg(&first).arg(&second).run().unwrap();
        let finding = &outcome.report().findings()[0];
        assert_eq!((finding.name(), finding.path()), (name, Some("in")));
        assert!(finding.message().contains(problem), "{finding}");
        assert!(finding.help().unwrap().contains(help), "{finding:?}");
    }
}

#[test]
fn missing_shared_memory_is_named_with_the_bytes_needed() {
    let mut launch = DryRun::new(DRY_RUN, "rotate").unwrap();
    let out = launch.buffer_mut::<i32>(64);
    let outcome = launch.block([64, 1, 1]).arg(&out).run().unwrap();
    let finding = &outcome.report().findings()[0];
    assert_eq!(finding.path(), Some("ring"));
    let problem = "byte 255, and the launch has 0 bytes of dynamic shared";
    assert!(finding.message().contains(problem), "{finding}");
    assert!(finding.help().unwrap().starts_with("set `shared_mem_bytes` to at least 256"));
}

#[test]
fn help_names_what_makes_the_access_go_too_far() {
    let cases: [(&str, u32, &[i32], &str); 5] = [
        (
            "neighbours",
            1,
            &[33, 0],
            "give the variable at least 132 bytes, or launch with a smaller `count`",
        ),
        (
            "neighbours",
            64,
            &[33, 0],
            "give the variable at least 132 bytes, or launch with a smaller `count`",
        ),
        (
            "neighbours",
            1,
            &[32, -1],
            "it goes below 0, or it overflows; it does not with another `shift`",
        ),
        ("fixed_tile", 128, &[], "at least 512 bytes, or launch with a smaller block"),
        ("through_helpers", 1, &[1000], "at least 3001 elements in `out`, or a smaller `pitch`"),
    ];
    for (kernel, block, values, ending) in cases {
        let mut launch = DryRun::new(DRY_RUN, kernel).unwrap();
        let out = launch.buffer_mut::<i32>(128);
        launch.block([block, 1, 1]).arg(&out);
        values.iter().for_each(|value| _ = launch.arg(value));
        let outcome = launch.run().unwrap();
        let help = outcome.report().findings()[0].help().unwrap();
        assert!(help.ends_with(ending), "{kernel}: {help}");
    }
}

#[test]
fn a_witness_gives_the_kernels_own_line_and_then_its_helpers() {
    let mut launch = DryRun::new(DRY_RUN, "through_helpers").unwrap();
    let out = launch.buffer_mut::<i32>(8);
    let outcome = launch.arg(&out).arg(&8).run().unwrap();
    let expected =
        format!("{}, in a helper at {},", source("put_row(out, 3"), source("void mark(int*"));
    let witness = outcome.report().findings()[0].witness().unwrap();
    assert!(witness.contains(&expected), "{witness}");
}

#[test]
fn a_failed_assertion_is_quoted_with_its_line_also_without_line_information() {
    let plain: String =
        DRY_RUN.split_inclusive('\n').filter(|line| !line.trim().starts_with(".loc\t")).collect();
    assert!(plain.len() < DRY_RUN.len());
    for ptx in [DRY_RUN, &plain] {
        let mut launch = DryRun::new(ptx, "demands").unwrap();
        let out = launch.buffer_mut::<i32>(1);
        let outcome = launch.arg(&out).arg(&6).arg(&0).run().unwrap();
        let finding = &outcome.report().findings()[0];
        assert_eq!(finding.message(), "the assertion `width % 4 == 0` fails");
        let expected = format!("at {}, with width = 6", source("assert(width"));
        assert!(finding.witness().unwrap().contains(&expected), "{finding}");
    }
}

#[test]
fn a_pointer_into_a_buffer_stands_for_that_buffer() {
    let mut launch = DryRun::new(DRY_RUN, "previous").unwrap();
    let (out, input) = (launch.buffer_mut::<i32>(32), launch.buffer::<i32>(32));
    let outcome = launch.block([32, 1, 1]).arg(&out).arg(&(input.address() + 8)).run().unwrap();
    assert_eq!((finding_names(&outcome), outcome.reach(input).bytes), (vec![], 128));
}

#[test]
fn the_policy_decides_what_refuses() {
    let allowing = Policy::default().with("out-of-bounds", Level::Allow).unwrap();
    let outcomes = [Policy::default(), Policy::lenient(), allowing].map(|policy| {
        let outcome = scale(1).policy(policy).run().unwrap();
        (outcome.report().is_refused(), outcome.report().findings().len())
    });
    assert_eq!(outcomes, [(true, 1), (false, 1), (false, 0)]);
}

#[test]
fn geometry_that_no_device_takes_is_reported() {
    let names = |launch: &mut DryRun| finding_names(&launch.run().unwrap());
    assert_eq!(names(scale(256).grid([0, 1, 1])), ["empty-launch"]);
    assert_eq!(names(scale(256).grid([1, 65_536, 1])), ["dimension-limit"]);
    assert_eq!(names(scale(256).block([2048, 1, 1])), ["dimension-limit"]);
    assert_eq!(names(scale(256).grid([3, 1, 1]).cluster([2, 1, 1])), ["cluster-size"]);
}

#[test]
fn no_thread_runs_in_a_block_that_is_not_the_required_one() {
    for (block, expected) in [(256, &["block-not-required"][..]), (1, &[])] {
        let mut launch = DryRun::new(TRITON_SCALE_ADD, "scale_add").unwrap();
        let empty = launch.buffer_mut::<f32>(0);
        launch.block([block, 1, 1]).arg(&empty).arg(&empty).arg(&1.0_f32).arg(&9);
        let outcome = launch.arg(&0_u64).arg(&0_u64).run().unwrap();
        assert_eq!(finding_names(&outcome), expected);
        assert!(outcome.reach(empty).is_cut_short);
    }
}

#[test]
fn arguments_that_do_not_fit_are_an_error() {
    let error = scale(256).arg(&0).run().unwrap_err();
    assert!(error.to_string().starts_with("`scale` takes 4 arguments and was given 5"), "{error}");
    let error = DryRun::new(DRY_RUN, "rotate").unwrap().arg(&0).run().unwrap_err();
    assert!(error.to_string().contains("takes 8 bytes and was given 4 bytes"), "{error}");
    assert!(matches!(scale(usize::MAX).run(), Err(Error::Limit { .. })));
    assert!(matches!(DryRun::new(DRY_RUN, "scael"), Err(Error::UnknownName { .. })));
}

#[test]
fn typed_arguments_that_do_not_fit_are_the_error_of_a_launch() {
    let rotate = || DryRun::new(DRY_RUN, "rotate").unwrap();
    for outcome in [rotate().args(()).run(), rotate().args((0,)).run()] {
        assert!(matches!(outcome, Err(Error::Refused(_))), "{outcome:?}");
    }
}

#[test]
fn among_typed_arguments_the_others_are_still_checked_only_by_size() {
    let mut launch = DryRun::new(DRY_RUN, "scale").unwrap();
    let (out, input) = (launch.buffer_mut::<f32>(1), launch.buffer::<u8>(4));
    launch.args((out,)).arg(&input);
    let names = |launch: &mut DryRun| finding_names(&launch.run().unwrap());
    assert_eq!(names(launch.clone().unknown_arg().args((1_u32,))), [""; 0]);
    assert_eq!(names(launch.clone().arg(&2).args((-1,))), ["sign-change"]);
    let error = launch.arg(&2.0_f64).args((1_u32,)).run().unwrap_err();
    assert!(error.to_string().contains("takes 4 bytes and was given 8 bytes"), "{error}");
}

#[test]
fn an_accepted_launch_has_the_warnings_of_every_check() {
    let mut launch = DryRun::new(DRY_RUN, "scale").unwrap();
    let (out, input) = (launch.buffer_mut::<f32>(1), launch.buffer_mut::<f32>(2));
    launch.policy(Policy::lenient()).block([2, 1, 1]).args((out, input, 2.0_f32, -1));
    let expected = ["mutable-for-const", "signedness", "sign-change", "out-of-bounds"];
    assert_eq!(finding_names(&launch.run().unwrap()), expected);
}

#[test]
fn an_empty_stand_in_may_start_anywhere() {
    let mut launch = DryRun::new(DRY_RUN, "scale").unwrap();
    let empty = launch.buffer_mut::<f32>(0);
    let (out, input) = (launch.misalign(empty, 1), launch.buffer::<f32>(0));
    let outcome = launch.args((out, input, 2.0_f32, 0_u32)).run().unwrap();
    assert!(outcome.report().findings().is_empty(), "{}", outcome.report());
}

#[test]
#[should_panic = "is not from this dry run"]
fn the_reach_of_a_foreign_pointer_panics() {
    scale(256).run().unwrap().reach(DevicePointer::<f32>::null());
}
