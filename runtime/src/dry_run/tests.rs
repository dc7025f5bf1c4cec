//! What only a launch on a device uses: the reuse of traces, and verdicts that ask a driver.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Range;

use device_repr_core::{DeviceLayout, DeviceOption, DevicePointer};
use device_repr_ptx::integer::IntegerType;

use super::body::{Bodies, Body};
use super::launch::{Buffer, Launch};
use super::machine::value::{Kind, Place};
use super::program::ArgumentRead;
use super::trace::Trace;
use super::verdict::{Location, Memory};
use crate::check::Policy;
use crate::image::Signatures;

/// `fill` is `if (i < n) y[i] = a`, and `shifted` is `if (i < n) y[i + by] = 0`.
/// `gathered` is `if (i < n) y[i] = y[from]`.
/// `aligned` stores to `y[0]` only where `y` is a multiple of 4096.
const PTX: &str = "
.version 8.0
.entry fill(.param .u64 y, .param .u32 n, .param .f32 a) {
    .reg .b32 %r<3>; .reg .b64 %y; .reg .pred %p;
    ld.param.u64 %y, [y]; ld.param.u32 %r0, [n]; ld.param.b32 %r2, [a];
    mov.u32 %r1, %tid.x; setp.lt.u32 %p, %r1, %r0; mad.wide.u32 %y, %r1, 4, %y;
    @%p st.global.b32 [%y], %r2;
}
.entry shifted(.param .u64 y, .param .u32 n, .param .s32 by) {
    .reg .b32 %r<3>; .reg .b64 %y; .reg .pred %p;
    ld.param.u64 %y, [y]; ld.param.u32 %r0, [n]; ld.param.b32 %r2, [by];
    mov.u32 %r1, %tid.x; setp.lt.u32 %p, %r1, %r0; add.s32 %r1, %r1, %r2;
    mad.wide.s32 %y, %r1, 4, %y;
    @%p st.global.b32 [%y], 0;
}
.entry gathered(.param .u64 y, .param .u32 n, .param .s32 from) {
    .reg .b32 %r<3>; .reg .b64 %y, %from; .reg .pred %p;
    ld.param.u64 %y, [y]; ld.param.u32 %r0, [n]; ld.param.b32 %r2, [from];
    mad.wide.s32 %from, %r2, 4, %y; ld.global.b32 %r2, [%from];
    mov.u32 %r1, %tid.x; setp.lt.u32 %p, %r1, %r0; mad.wide.u32 %y, %r1, 4, %y;
    @%p st.global.b32 [%y], %r2;
}
.entry aligned(.param .u64 y, .param .u32 n, .param .u32 unused) {
    .reg .b64 %y, %low; .reg .pred %p;
    ld.param.u64 %y, [y]; and.b64 %low, %y, 4095; setp.eq.u64 %p, %low, 0;
    @%p st.global.b32 [%y], 0;
}";

const BASE: u64 = 0x7f00_0000_0000;

fn body(kernel: &str) -> Body {
    Bodies::of(PTX).body(kernel)
}

fn first_trace(body: Body, launch: &Launch) -> Trace {
    Trace::new(&body, launch, None, true)
}

pub(super) fn push<T: DeviceLayout>(launch: &mut Launch, value: &T) {
    // SAFETY: `value` is a live `T`, which its layout describes.
    unsafe { launch.push_value(T::LAYOUT, std::ptr::from_ref(value).cast()) };
}

fn launch(address: u64, n: u32, third: i32) -> Launch {
    let mut launch = Launch::default();
    (launch.geometry.grid, launch.geometry.block) = ([1; 3], [256, 1, 1]);
    push(&mut launch, &DevicePointer::<f32>::from_address(address));
    push(&mut launch, &n);
    push(&mut launch, &third);
    launch
}

#[derive(Default)]
struct Allocations {
    ranges: Vec<Range<u64>>,
    questions: Cell<usize>,
}

impl Memory for Allocations {
    fn locate(&self, address: u64) -> Location {
        self.questions.set(self.questions.get() + 1);
        match self.ranges.iter().find(|range| range.contains(&address)) {
            Some(range) => {
                Location::Allocation { start: range.start, size: range.end - range.start }
            }
            None => Location::Inaccessible,
        }
    }
}

/// Two neighbours of 512 bytes each, from `BASE`.
fn two_allocations() -> Allocations {
    Allocations {
        ranges: vec![BASE..BASE + 512, BASE + 512..BASE + 1024],
        ..Allocations::default()
    }
}

fn names(kernel: &str, launch: &Launch, memory: &dyn Memory) -> Vec<&'static str> {
    let signatures = Signatures::from_ptx(PTX).unwrap();
    let trace = first_trace(body(kernel), launch);
    let findings =
        trace.findings(launch, signatures.kernel(kernel).unwrap(), &Policy::default(), memory);
    findings.iter().map(|finding| finding.name()).collect()
}

fn view(address: u64, bytes: u64, is_writable: bool) -> Buffer {
    Buffer { parameter: 0, offset: 0, address, bytes, element_size: 4, is_writable }
}

#[test]
fn a_module_and_a_trace_can_be_shared_between_threads() {
    let bodies = Bodies::of(PTX);
    let trace = || first_trace(bodies.body("fill"), &launch(BASE, 9, 0));
    let (first, second) = std::thread::scope(|scope| {
        let (first, second) = (scope.spawn(trace), scope.spawn(trace));
        (first.join().unwrap(), second.join().unwrap())
    });
    assert!(std::sync::Arc::ptr_eq(&first.body.program.unwrap(), &second.body.program.unwrap()));
}

#[test]
fn a_trace_holds_for_launches_that_differ_in_what_cannot_matter() {
    let trace = first_trace(body("fill"), &launch(BASE, 100, 0));
    assert!(trace.holds_for(&launch(BASE, 100, 77)), "a value that is only stored");
    assert!(trace.holds_for(&launch(BASE + 4096, 100, 0)), "another buffer");
    assert!(!trace.holds_for(&launch(BASE, 101, 0)), "another bound");
    assert!(!trace.holds_for(&launch(BASE + 2, 100, 0)), "another alignment");
    assert!(!trace.holds_for(&launch(0, 100, 0)), "null");
    let mut other = launch(BASE, 100, 0);
    other.geometry.block[0] = 128;
    assert!(!trace.holds_for(&other), "another block");
    other.geometry.block[0] = 256;
    other.clear();
    assert!(!trace.holds_for(&other), "no arguments");
}

#[test]
fn a_trace_of_a_kernel_that_looks_at_an_address_holds_only_for_that_address() {
    let trace = first_trace(body("aligned"), &launch(BASE, 0, 0));
    assert!(trace.holds_for(&launch(BASE, 1, 1)));
    assert!(!trace.holds_for(&launch(BASE + 512, 0, 0)));
}

#[test]
fn a_later_launch_that_is_too_large_to_run_says_so_and_holds_for_no_other_values() {
    let ptx = format!(
        ".version 8.0 .entry long(.param .u64 y, .param .u32 n, .param .u32 unused) {{
            .reg .b32 %r<2001>; .reg .b64 %y; ld.param.u64 %y, [y]; ld.param.u32 %r0, [n];
            {} mad.wide.u32 %y, %r2000, 4, %y; st.global.b32 [%y], 0;
        }}",
        String::from_iter((0..2000).map(|at| format!("add.u32 %r{}, %r{at}, 1;", at + 1)))
    );
    let body = Bodies::of(ptx).body("long");
    let first = Trace::new(&body, &launch(BASE, 1000, 0), None, false);
    let later = Trace::new(&body, &launch(BASE, 10, 0), Some(&first), false);
    assert_eq!([&first, &later].map(|trace| trace.why_cut_short().count()), [0, 1]);
    assert!(later.holds_for(&launch(BASE, 10, 0)) && !later.holds_for(&launch(BASE, 1000, 0)));
}

#[test]
fn a_reused_trace_is_judged_by_the_new_buffer() {
    let trace = first_trace(body("fill"), &launch(BASE + 8192, 100, 0));
    let mut next = launch(BASE, 100, 0);
    next.buffers.push(view(BASE, 396, true));
    let signatures = Signatures::from_ptx(PTX).unwrap();
    let findings = trace.findings(
        &next,
        signatures.kernel("fill").unwrap(),
        &Policy::default(),
        &two_allocations(),
    );
    assert_eq!(findings[0].name(), "out-of-bounds");
    assert_eq!(findings[0].message(), "the kernel writes element 99, and the view has 99");
}

#[test]
fn the_driver_tells_a_view_from_its_allocation_and_is_asked_only_then() {
    let cases: [(&str, &str, u32, i32, &[&str]); 9] = [
        ("all inside", "gathered", 16, 15, &[]),
        ("a read after the view", "gathered", 16, 16, &["outside-view"]),
        ("a read before it", "gathered", 16, -16, &["outside-view"]),
        ("a read before the allocation", "gathered", 16, -17, &["out-of-bounds"]),
        ("a read after the allocation", "gathered", 16, 112, &["out-of-bounds"]),
        ("a write after the view", "shifted", 17, 0, &["out-of-bounds"]),
        ("a write before it", "shifted", 16, -1, &["out-of-bounds"]),
        ("a write behind a further read", "gathered", 17, 100, &["out-of-bounds"]),
        ("one at each end", "gathered", 17, -1, &["outside-view", "out-of-bounds"]),
    ];
    for (case, kernel, n, by, expected) in cases {
        let (mut launch, memory) = (launch(BASE + 64, n, by), two_allocations());
        launch.buffers.push(view(BASE + 64, 64, true));
        assert_eq!(names(kernel, &launch, &memory), expected, "{case}");
        assert_eq!(memory.questions.get(), expected.len());
    }
}

#[test]
fn an_empty_buffer_at_address_zero_is_too_short() {
    let mut launch = launch(0, 1, 0);
    launch.buffers.push(view(0, 0, true));
    assert_eq!(names("fill", &launch, &two_allocations()), ["out-of-bounds"]);
}

#[test]
fn a_store_to_a_buffer_that_is_not_writable_is_reported() {
    let mut launch = launch(BASE, 4, 0);
    launch.buffers.push(view(BASE, 16, false));
    assert_eq!(names("fill", &launch, &two_allocations()), ["write-through-shared-borrow"]);
}

#[test]
fn a_raw_address_is_judged_by_where_its_accesses_land() {
    let host = 0x5500_0000_0000;
    let cases = [
        ("within its allocation", "fill", BASE, 128, 0, &[][..]),
        ("never used", "fill", host, 0, 0, &[]),
        ("an end pointer", "shifted", BASE + 1024, 128, -128, &[]),
        ("an end pointer that is the neighbour's start", "shifted", BASE + 512, 128, -128, &[]),
        ("offset before its use", "shifted", BASE - 4, 128, 1, &[]),
        ("an argument may be the distance to the neighbour", "shifted", BASE, 128, 64, &[]),
        ("into the neighbour", "fill", BASE, 129, 0, &["out-of-bounds"]),
        ("past everything", "fill", BASE + 512, 129, 0, &["out-of-bounds"]),
        ("before everything", "shifted", BASE, 8, -1, &["out-of-bounds"]),
        ("host memory", "fill", host, 1, 0, &["unknown-address"]),
        ("null", "fill", 0, 1, 0, &["null-access"]),
    ];
    for (case, kernel, address, n, by, expected) in cases {
        assert_eq!(names(kernel, &launch(address, n, by), &two_allocations()), expected, "{case}");
    }
}

#[test]
fn a_driver_that_cannot_tell_gives_no_finding_for_a_raw_address() {
    struct Capturing;

    impl Memory for Capturing {
        fn locate(&self, _: u64) -> Location {
            Location::CannotTell
        }
    }

    assert!(names("fill", &launch(BASE, 256, 0), &Capturing).is_empty());
}

#[test]
fn padding_and_unselected_payloads_stay_unknown() {
    type Optional = DeviceOption<DevicePointer<f32>>;

    let mut none = MaybeUninit::<Optional>::uninit();
    let mut launch = Launch::default();
    // SAFETY: the tag comes first, and once it says `None` the layout describes no other byte.
    unsafe {
        none.as_mut_ptr().cast::<u8>().write(0);
        launch.push_value(Optional::LAYOUT, none.as_ptr().cast());
    }
    push(&mut launch, &Optional::Some(DevicePointer::from_address(BASE)));

    let place = |parameter, offset| Place { parameter, offset };
    let kind =
        |place, bits| launch.read(ArgumentRead { place, ty: IntegerType::unsigned(bits) }).kind;
    assert_eq!(kind(place(0, 0), 8), Kind::Number);
    assert_eq!(kind(place(0, 8), 64), Kind::Unknown);
    assert_eq!(kind(place(1, 0), 32), Kind::Unknown);
    assert_eq!(kind(place(1, 8), 64), Kind::Pointer(place(1, 8)));
}
