//! A module that comes without PTX is checked as far as the driver can describe it. The simulator
//! reads no cubin, so `modules.rs` has the test with nvcc's own binaries.

use device_repr::{Evidence, Module};
use device_repr_tests::fixtures::DEVICE;
use device_repr_tests::gpu::{Gpu, ONE, shape, simulator};

/// `device.ptx` as the one uncompressed entry of a fatbin, with only the fields that the simulator
/// and we read.
fn fatbin() -> Vec<u8> {
    const PTX_ENTRY: u32 = 1;
    const ENTRY_HEADER: u32 = 64;
    let mut entry = [PTX_ENTRY.to_le_bytes(), ENTRY_HEADER.to_le_bytes()].concat();
    entry.resize(ENTRY_HEADER as usize, 0);
    entry.extend(DEVICE.bytes().chain([0]));

    let mut fatbin = 0xba55_ed50_u32.to_le_bytes().to_vec();
    fatbin.extend([1_u16, 16].map(u16::to_le_bytes).concat());
    fatbin.extend((entry.len() as u64).to_le_bytes());
    fatbin.extend(entry);
    fatbin
}

#[test]
fn the_driver_gives_sizes_names_and_bounds() {
    let gpu = Gpu::simulated();
    let module = Module::load(&gpu.context, fatbin()).unwrap();
    let (narrow, out) =
        (module.kernel("narrow").unwrap(), gpu.stream.alloc_zeros::<i32>(1).unwrap());
    assert_eq!(narrow.signature().evidence(), Evidence::Sizes);
    gpu.refused(unsafe { narrow.launch(&gpu.stream, ONE, (&out, 1_u8)) }, &["argument-too-small"]);
    assert_eq!(module.kernel("between<8>").unwrap().signature().evidence(), Evidence::Mangled);

    let launch =
        |name, config| unsafe { module.kernel(name).unwrap().launch(&gpu.stream, config, ()) };
    gpu.refused(launch("clustered", ONE), &["cluster-size"]);
    gpu.refused(launch("bounded", shape((1, 1, 1), (129, 1, 1))), &["block-over-bounds"]);
}

#[test]
fn an_older_driver_gives_nothing_and_the_launch_goes_ahead() {
    let simulator = simulator();
    simulator.set_driver_version(12020);
    let gpu = Gpu::on(simulator);
    let narrow = Module::load(&gpu.context, fatbin()).unwrap().kernel("narrow").unwrap();
    assert_eq!(narrow.signature().evidence(), Evidence::None);
    let mut out = gpu.stream.alloc_zeros::<i32>(1).unwrap();
    unsafe { narrow.launch(&gpu.stream, ONE, (&mut out, 9)) }.unwrap();
    assert_eq!(gpu.stream.clone_dtoh(&out).unwrap(), [9]);
}
