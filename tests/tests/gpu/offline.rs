//! `DryRun::args` against the launch that it stands for.

use cudarc::driver::{CudaSlice, LaunchConfig};
use device_repr::{
    Arguments, DevicePointer, DeviceRepr, DryRun, Error, KernelArgument, Module, Policy, Report,
};
use device_repr_tests::fixtures::{CASES_PLAIN, CONVENTIONS, DEVICE, MEMORY};
use device_repr_tests::gpu::{Gpu, ONE, shape};
use device_repr_tests::on_both_drivers;

on_both_drivers! {
    swapped_types_are_refused_alike,
    counts_and_sizes_are_left_to_the_policy,
    values_are_guarded_alike,
    a_stand_in_is_checked_as_the_buffer_that_it_stands_for,
    the_first_step_that_refuses_gives_the_report,
}

#[derive(Clone, Copy, DeviceRepr)]
#[repr(C)]
enum Reduce {
    First,
    Second,
}

#[derive(Clone, Copy, DeviceRepr)]
#[repr(C)]
enum Combine {
    Left,
    Right,
}

#[derive(KernelArgument)]
struct Quads<V> {
    v: V,
}

struct Case<'a> {
    gpu: &'a Gpu,
    ptx: &'a str,
    kernel: &'a str,
    policy: Policy,
    config: LaunchConfig,
}

impl<'a> Case<'a> {
    fn new(gpu: &'a Gpu, ptx: &'a str, kernel: &'a str) -> Self {
        Self { gpu, ptx, kernel, policy: Policy::default(), config: ONE }
    }

    /// Asserts that both are refused for `names` in the same words, or without any, both accepted.
    #[track_caller]
    fn agrees<A: Arguments>(
        &self,
        real: impl Arguments,
        stand_ins: impl FnOnce(&mut DryRun) -> A,
        names: &[&str],
    ) {
        let mut dry_run = DryRun::new(self.ptx, self.kernel).unwrap();
        let arguments = stand_ins(&mut dry_run);
        dry_run.policy(self.policy.clone()).config(self.config).args(arguments);
        let offline = match dry_run.run() {
            Err(Error::Refused(report)) => report,
            outcome => outcome.unwrap().report().clone(),
        };

        let module = Module::load(&self.gpu.context, self.ptx).unwrap();
        let kernel = module.kernel(self.kernel).unwrap().with_policy(self.policy.clone());
        let launched = unsafe { kernel.launch(&self.gpu.stream, self.config, real) };
        self.gpu.stream.synchronize().unwrap();
        if names.is_empty() {
            assert!(launched.is_ok() && !offline.is_refused(), "{launched:?}\n{offline}");
        } else {
            let refusal = self.gpu.refused(launched, names);
            assert_eq!(without_addresses(&offline), without_addresses(&refusal.0));
        }
    }

    #[track_caller]
    fn agrees_on(&self, values: impl Arguments + Copy, names: &[&str]) {
        self.agrees(values, |_| values, names);
    }
}

fn without_addresses(report: &Report) -> String {
    Vec::from_iter(report.to_string().split(' ').filter(|word| !word.starts_with("0x"))).join(" ")
}

fn floats(gpu: &Gpu, len: usize) -> CudaSlice<f32> {
    gpu.stream.alloc_zeros(len).unwrap()
}

/// A `&mut` stand-in that begins one float past an aligned address.
fn misaligned(dry_run: &mut DryRun, len: usize) -> DevicePointer<f32> {
    let aligned = dry_run.buffer_mut(len);
    dry_run.misalign(aligned, 4)
}

fn swapped_types_are_refused_alike(gpu: &Gpu) {
    let case = Case::new(gpu, CONVENTIONS, "two_enums");
    case.agrees_on((Reduce::First, 1, Combine::Left), &[]);
    case.agrees_on((Combine::Right, 1, Reduce::Second), &["types-swapped"; 2]);
}

fn counts_and_sizes_are_left_to_the_policy(gpu: &Gpu) {
    let mut case = Case::new(gpu, CASES_PLAIN, "an_int");
    case.agrees_on((), &["missing-argument"]);
    case.agrees_on((1_i16,), &["argument-too-small"]);
    case.agrees_on((1_usize,), &["wider-integer"]);
    case.agrees_on((1, 2), &["extra-argument"]);
    case.policy = Policy::lenient();
    case.agrees_on((1_usize,), &[]);
    case.agrees_on((1, 2), &[]);
    case.policy = Policy::strict();
    case.agrees_on((1,), &["no-debug-types"]);
}

fn values_are_guarded_alike(gpu: &Gpu) {
    let (mut case, mut y) = (Case::new(gpu, MEMORY, "fill"), floats(gpu, 1));
    case.agrees((&mut y, 1_i32), |it| (it.buffer_mut::<f32>(1), 1_i32), &[]);
    case.agrees((&mut y, -1_i32), |it| (it.buffer_mut::<f32>(1), -1_i32), &["sign-change"]);
    case.agrees_on((1024_usize, 0_u32), &["length-for-pointer"]);
    let address = DevicePointer::new(&y).address();
    case.agrees((address, 1_u32), |it| (it.buffer_mut::<f32>(1).address(), 1_u32), &[]);
    case.policy = Policy::lenient();
    let n = 1_u64 << 32;
    case.agrees((&mut y, n), |it| (it.buffer_mut::<f32>(1), n), &["integer-overflow"]);
}

fn a_stand_in_is_checked_as_the_buffer_that_it_stands_for(gpu: &Gpu) {
    let (case, mut y, mut x) = (Case::new(gpu, DEVICE, "quad"), floats(gpu, 5), floats(gpu, 1));
    case.agrees((&mut y,), |it| (it.buffer_mut::<f32>(5),), &[]);
    case.agrees((&mut y.slice_mut(1..),), |it| (misaligned(it, 4),), &["misaligned-buffer"]);
    Case::new(gpu, DEVICE, "quad_struct").agrees(
        (Quads { v: &mut y.slice_mut(1..) },),
        |it| (Quads { v: misaligned(it, 4) },),
        &["misaligned-buffer"],
    );

    let case = Case { policy: Policy::strict(), ..Case::new(gpu, MEMORY, "copy") };
    let in_order = |it: &mut DryRun| (it.buffer_mut::<f32>(5), it.buffer::<f32>(1), 1_u32);
    let swapped = |it: &mut DryRun| (it.buffer::<f32>(5), it.buffer_mut::<f32>(1), 1_u32);
    case.agrees((&mut y, &x, 1_u32), in_order, &[]);
    case.agrees((&y, &mut x, 1_u32), swapped, &["shared-for-mutable", "mutable-for-const"]);
    let in_place = |pointer: DevicePointer<f32>| (pointer, pointer, 1_u32);
    case.agrees(in_place(DevicePointer::new(&y)), |it| in_place(it.buffer_mut(5)), &[]);
}

fn the_first_step_that_refuses_gives_the_report(gpu: &Gpu) {
    let (mut case, mut y) = (Case::new(gpu, MEMORY, "fill"), floats(gpu, 1));
    case.config = shape((1, 1, 1), (2048, 1, 1));
    case.agrees((&mut y, 1.5_f32), |it| (it.buffer_mut::<f32>(1), 1.5_f32), &["argument-kind"]);
    case.agrees((&mut y, -1), |it| (it.buffer_mut::<f32>(1), -1), &["dimension-limit"]);
    case.config = shape((1, 1, 1), (2, 1, 1));
    case.agrees((&mut y, -1), |it| (it.buffer_mut::<f32>(1), -1), &["sign-change"]);
    case.agrees((&mut y, 2), |it| (it.buffer_mut::<f32>(1), 2), &["out-of-bounds"]);
}
