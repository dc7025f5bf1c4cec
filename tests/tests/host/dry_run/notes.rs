//! What a report says that the dry run did not see.

use device_repr::{DevicePointer, DryRun};
use device_repr_tests::fixtures::DRY_RUN;

use super::certainty::run;
use super::reports::source;

#[test]
fn buffers_behind_a_branch_on_data_are_named_also_if_they_are_null() {
    let mut launch = DryRun::new(DRY_RUN, "cache").unwrap();
    let (null, slots, spare) =
        (DevicePointer::<i32>::null(), launch.buffer::<i32>(1), launch.buffer::<i32>(1));
    let outcome =
        launch.block([32, 1, 1]).arg(&null).arg(&null).arg(&slots).arg(&spare).run().unwrap();
    let expected = [
        format!(
            "any access to argument 1 (`keys`) and argument 2 (`key`), since a branch on data comes first, at {}",
            source("if (slot < 0)")
        ),
        "any access to argument 4 (`spare`), since none of the threads that ran makes one"
            .to_owned(),
    ];
    assert_eq!(outcome.report().notes(), expected);
}

#[test]
fn each_gap_has_its_reason() {
    // `%y` is argument 1, and argument 2 has been read before each body.
    let cases = [
        ("st.global.u8 [%y], 0;", &[][..]),
        ("INDEX;", &["any access to argument 1, since the address depends on data"]),
        (
            "st.global.u8 [%y], 0; INDEX;",
            &["some accesses to argument 1, since the address depends on data"],
        ),
        ("@%maybe FAR;", &["any access to argument 1, since a branch on data comes first"]),
        (
            "and.b64 %a, %y, -16; st.global.u8 [%a], 0;",
            &[
                "any access to argument 1, since the address is masked, or is made from several buffers",
            ],
        ),
        (
            "invented.store [%y], %one;",
            &["any access to argument 1, since the bytes that an instruction uses are not known"],
        ),
        (
            "call elsewhere;",
            &[
                "any access to argument 1, since the kernel makes a call that the dry run cannot follow",
                "some accesses to argument 2, since the kernel makes a call that the dry run cannot follow",
            ],
        ),
    ];
    for (body, expected) in cases {
        assert_eq!(run(&format!("mov.u32 %r, %data; {body}")).report().notes(), expected, "{body}");
    }
}

#[test]
fn a_raw_address_has_no_length_and_an_unused_null_pointer_needs_no_note() {
    let mut launch = DryRun::new(DRY_RUN, "optional").unwrap();
    let [raw, null] = [1 << 40, 0].map(DevicePointer::<i32>::from_address);
    let outcome = launch.block([32, 1, 1]).arg(&raw).arg(&null).run().unwrap();
    let expected = "the length of argument 1 (`out`), since a raw address has none; at most its allocation is known";
    assert_eq!(outcome.report().notes(), [expected]);
}

#[test]
fn a_reach_is_never_given_as_all_that_a_launch_needs() {
    let mut launch = DryRun::new(DRY_RUN, "rotate").unwrap();
    let out = launch.buffer_mut::<i32>(64);
    let outcome = launch.block([8, 1, 1]).shared_mem_bytes(32).arg(&out).run().unwrap();
    assert_eq!(outcome.reach(out).to_string(), "the launch needs at least 32 bytes");
}
