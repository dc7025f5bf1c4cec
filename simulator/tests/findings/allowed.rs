//! What a kernel computes once its finding is allowed.

use crate::sketch::sketch;

/// The first word of the output of a kernel that has an `uninitialised-read`.
fn result_of(options: &str, text: &str) -> u32 {
    let case = sketch("allowed", options, text);
    assert_eq!(case.simulate().faults[0].name(), "uninitialised-read");
    let simulator = device_repr_simulator::start().unwrap();
    simulator.allow("uninitialised-read").unwrap();
    u32::from_le_bytes(*case.simulate_on(simulator).output.unwrap().first_chunk().unwrap())
}

#[test]
fn an_unwritten_value_that_cancels_out_leaves_the_right_one_in_memory() {
    let text = "ld.shared.u32 %r0, [%tile]; add.u32 %r1, %r0, 7; sub.u32 %r1, %r1, %r0;
        st.shared.u32 [%tile+4], %r1; ld.shared.u32 %r2, [%tile+4]; st.global.u32 [%out], %r2;";
    assert_eq!(result_of("block 1", text), 7);
}

#[test]
fn a_lane_that_the_block_lacks_adds_nothing_to_a_sum() {
    let text = "mov.u32 %r0, 7; shfl.sync.down.b32 %r1, %r0, 16, 31, -1; add.u32 %r0, %r0, %r1;
        @%first st.global.u32 [%out], %r0;";
    assert_eq!(result_of("block 8", text), 7);
}
