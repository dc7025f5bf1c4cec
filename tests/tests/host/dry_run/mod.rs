//! The dry run, through the interface that needs no GPU.

mod bounds;
mod certainty;
mod notes;
mod reports;
mod warnings;

use device_repr::{DevicePointer, DryRun};
use device_repr_tests::dry_run::cases::{assert_outcomes, finding_names};
use device_repr_tests::dry_run::{arithmetic, indexing};
use device_repr_tests::fixtures::{DRY_RUN, TRITON_COPY_TILE, TRITON_SCALE_ADD};

#[test]
fn outcomes_from_nvcc() {
    assert_outcomes(DRY_RUN, true);
}

#[test]
fn the_way_that_a_file_was_saved_makes_no_difference() {
    let windows = format!("\u{feff}{}\0", DRY_RUN.replace('\n', "\r\n"));
    let spread = DRY_RUN.replace('\t', "   ").replace(", %", " ,\n/* } */ %").replace("[%", "[ %");
    for ptx in [windows, spread] {
        assert_outcomes(&ptx, true);
    }
}

#[test]
fn tritons_masked_accesses_reach_as_far_as_their_mask() {
    for (len, expected) in [(1000, &[][..]), (999, &["out-of-bounds"])] {
        let mut launch = DryRun::new(TRITON_SCALE_ADD, "scale_add").unwrap();
        let (x, y) = (launch.buffer::<f32>(1000), launch.buffer_mut::<f32>(len));
        launch.grid([8, 1, 1]).block([128, 1, 1]).arg(&x).arg(&y).arg(&2.0_f32).arg(&1000);
        let outcome = launch.arg(&0_u64).arg(&0_u64).run().unwrap();
        assert_eq!(finding_names(&outcome), expected);
        assert_eq!([outcome.reach(x).bytes, outcome.reach(y).bytes], [4000, 4000]);
    }
}

#[test]
fn tritons_tensor_copy_is_passed_over_and_its_shared_memory_is_checked() {
    for (shared, expected) in [(2056, &[][..]), (0, &["shared-memory-overrun"])] {
        let mut launch = DryRun::new(TRITON_COPY_TILE, "copy_tile").unwrap();
        let (out, null) = (launch.buffer_mut::<f32>(512), DevicePointer::<u8>::null());
        launch.block([128, 1, 1]).shared_mem_bytes(shared);
        for _ in 0..5 {
            launch.unknown_arg();
        }
        let outcome = launch.arg(&out).arg(&null).arg(&null).run().unwrap();
        assert_eq!(finding_names(&outcome), expected);
        assert_eq!(outcome.reach(out).bytes, 2048);
    }
}

#[test]
fn random_integer_kernels_give_the_values_that_a_gpu_gave() {
    let results =
        arithmetic::DIGESTED_SEEDS.flat_map(|seed| arithmetic::Kernel::new(seed).dry_run());
    assert_eq!(
        arithmetic::digest(results),
        arithmetic::DEVICE_DIGEST,
        "the test `dry_run_oracle` shows on a GPU which value is wrong, or gives the new digest"
    );
}

#[test]
fn random_indexing_kernels_give_no_false_alarm() {
    let seeds = std::env::var("DRY_RUN_SEEDS").map_or(300, |count| count.parse().unwrap());
    let mut tally = indexing::Tally::default();
    for kernel in (0..seeds).map(indexing::Kernel::new) {
        kernel.check(DryRun::new(kernel.ptx(), &kernel.name).unwrap(), &mut tally);
    }
    println!("{tally:?}");
    assert!(tally.exact >= 100 && tally.exact >= tally.buffers * 95 / 100, "{tally:?}");
}
