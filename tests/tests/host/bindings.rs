//! Generated bindings, as far as they need neither a compiler nor a driver.

use std::fs;

use device_repr::cudarc::driver::{CudaSlice, LaunchConfig};
use device_repr::{AssumeConst, Bindings, DeviceLayout, DevicePointer, Null, Policy, Span};
use device_repr_tests::fixtures::binary::{CUBIN, OBJECT, TYPED};
use device_repr_tests::fixtures::{SHAPES, TRITON_SCALE_ADD};
use device_repr_tests::has_note;
use device_repr_tests::shapes::*;
use device_repr_tests::tools::workspace;

use crate::names;

fn shapes() -> Bindings {
    Bindings::new().image("shapes", SHAPES)
}

#[test]
fn the_checked_in_bindings_are_current() {
    let for_shapes = Bindings::new()
        .family("offset", ["offset_*"])
        .replace_type("Physics", "crate::shared_types::Physics");
    for (bindings, path) in [
        (for_shapes, "tests/kernels/bindings/shapes"),
        (Bindings::new(), "runtime/examples/springs/springs"),
        (Bindings::new(), "runtime/examples/tour/step"),
    ] {
        let path = workspace().join(path);
        let bindings = bindings.file(path.with_extension("ptx")).include_from(".");
        let checked_in = fs::read_to_string(path.with_extension("rs")).unwrap();
        assert!(bindings.generate().unwrap() == checked_in, "{path:?}: run scripts/regenerate");
    }
}

#[test]
fn ptx_as_people_save_it_gives_the_same_items() {
    let items = |ptx: String| {
        let module = Bindings::new().image("shapes", ptx).generate().unwrap();
        module.split_once("static EMBEDDED").unwrap().0.to_owned()
    };
    for saved in [SHAPES.replace('\n', "\r\n"), format!("\u{feff}{SHAPES}"), format!("{SHAPES}\0")]
    {
        assert!(items(saved) == items(SHAPES.to_owned()));
    }
}

#[test]
fn generated_types_pass_the_strict_check() {
    type Out<'a, T> = &'a mut CudaSlice<T>;
    let strict = &Policy::strict();
    let of = |id: device_repr::bindings::KernelId<Kernels>| id.signature().unwrap();
    for report in [
        of(Kernels::READ_FIELDS).check_with::<ReadFieldsArgs<Out<f64>>>(strict),
        of(Kernels::FIRST_WEIGHT).check_with::<FirstWeightArgs<Null, &CudaSlice<Node>>>(strict),
        of(Kernels::MIX).check_with::<MixArgs<Mix>>(strict),
        of(Kernels::MIX).check_with::<MixArgs<MixBorrowed<Span<f32>, Out<f32>>>>(strict),
        of(Kernels::MIX)
            .check_with::<MixArgs<MixBorrowed<Floats, AssumeConst<&CudaSlice<f32>>>>>(strict),
        of(Kernels::PAINT).check_with::<PaintArgs<Out<PointF32>, Out<Colour>, Sprite>>(strict),
        of(Kernels::IS_ON).check_with::<IsOnArgs<Out<i32>>>(strict),
        of(Kernels::CONV2D).check_with::<Conv2dArgs<Null, Null, Null, Quads>>(strict),
    ] {
        assert_eq!(names(&report), [""; 0], "{report}");
    }
}

fn fields<T: DeviceLayout>() -> String {
    let fields = T::LAYOUT.fields().iter().map(|one| format!("{}@{}", one.name(), one.offset()));
    Vec::from_iter(fields).join(" ")
}

#[test]
fn a_union_of_aliases_becomes_plain_fields() {
    let mut point = Point { x: 1.0_f32, ..Point::default() };
    point.y = point.x;
    assert_eq!(point, Point { x: 1.0, y: 1.0, z: 0.0 });
    assert_eq!(format!("{:?}", Colour::default()), "Colour { r: 0.0, g: 0.0, b: 0.0 }");
    assert_eq!(Pose::default(), Pose { side: Side::Right, scale: 0.5 });
    assert_eq!((&*fields::<Lanes>(), align_of::<Lanes>()), ("x@0 y@4 z@8 data_3@12", 16));
    // In C++, `alpha` is the alias of `opacity`, which hides the base's.
    assert_eq!(
        fields::<Sprite>(),
        "alpha_at_0@0 colour@4 opacity@16 pose@20 low@28 high@40 steps@56 lanes@64"
    );
    let module = shapes().generate().unwrap();
    assert!(module.contains("`float opacity` (aliased by `alpha`)"), "{module}");
    assert!(!module.contains("PointF32Anonymous") && !module.contains("struct Swizzle"));
}

#[test]
fn a_union_whose_members_differ_stays_a_union() {
    assert_eq!(
        fields::<Mixed>(),
        "anonymous_on@0 anonymous_act@4 anonymous_data@8 anonymous_in@16 anonymous_low@24 \
         anonymous_head@28 anonymous_flags@36"
    );
    assert!(shapes().generate().unwrap().contains("[`Kernels::is_on`] has no safe method"));
}

#[test]
fn only_a_struct_of_numbers_without_padding_is_pod() {
    let colours: &[Colour] = bytemuck::cast_slice(&[1.0_f32, 2.0, 3.0]);
    assert_eq!(colours, [Colour { r: 1.0, g: 2.0, b: 3.0 }]);
    let module = shapes().generate().unwrap();
    for name in ["Pose", "Spaced", "Line", "Word", "Bits", "Quads"] {
        assert!(!module.contains(&format!("pod!({name} ")), "{name}");
    }
}

#[test]
fn names_that_differ_only_in_case_stay_apart() {
    assert_eq!(fields::<Slope>(), "dx@0 d_t@4 dt_@8");
    let ptx = ".version 8.0\n.entry conv2D() {}\n.entry conv2d() {}\n.entry conv3D() {}";
    let module = Bindings::new().image("k", ptx).generate().unwrap();
    for (method, kernel) in [("conv2_d", "conv2D"), ("k_conv2d", "conv2d"), ("conv3d", "conv3D")] {
        let (_, rest) = module.split_once(&format!("Launches `{kernel}`")).unwrap();
        let (_, rest) = rest.split_once("pub unsafe fn ").unwrap();
        assert!(rest.starts_with(&format!("{method}(")), "{rest}");
    }
}

#[test]
fn bit_fields_keep_to_their_bits() {
    let mut bits = Bits::default();
    bits.set_offset(-64);
    bits.set_low(0xff);
    bits.set_wide(u64::MAX);
    assert_eq!(
        format!("{bits:?}"),
        "Bits { id: 0, low: 7, offset: -64, is_on: false, act: Some(Relu), wide: 1099511627775 }"
    );
}

#[test]
fn a_default_value_is_that_of_cpp_and_a_plain_char_has_its_sign() {
    let tuning = Tuning { _bitfield: [0x0f], ..Tuning::default() };
    assert_eq!((tuning.gain, tuning.steps, tuning.side, tuning.shift()), (1.5, 0, Side::Right, -1));
}

#[test]
fn what_a_file_does_not_say_is_not_guessed() {
    let stored = include_str!("../../kernels/formats/details-2.ptx");
    let is_answer =
        |line: &&str| ["// d ", "// i ", "// n "].iter().any(|&kind| line.starts_with(kind));
    let without = Vec::from_iter(stored.lines().filter(|line| !is_answer(line))).join("\n");
    let module = |ptx: &str| Bindings::new().image("k", ptx).generate().unwrap();
    let (known, unknown) = (module(stored), module(&without));
    for item in ["Default for Tuning", "fn shift(", "fn tune_on("] {
        assert!(known.contains(item) && !unknown.contains(item), "{item}");
    }
    assert!(unknown.contains("fn tune_value_1(") && !unknown.contains("left out"), "{unknown}");
    assert!(!unknown.contains("Debug, Default, PartialEq, device_repr::DeviceRepr"), "{unknown}");
}

#[test]
fn a_damaged_default_for_a_bool_gives_no_default() {
    for (byte, has_default) in [("01", true), ("02", false)] {
        let ptx = format!(
            ".version 8.0\n.entry k(.param .align 1 .b8 p[1]) {{}}\n// device-repr:types 1\n\
             // t bool 1 bool\n// t P 1 struct on 0 1\n// k k a1/1 p 2\n// device-repr:end\n\
             // device-repr:details\n// d 2 {byte}\n// device-repr:end\n"
        );
        let module = Bindings::new().image("k", ptx).generate().unwrap();
        assert_eq!(module.contains("Default for P"), has_default, "{module}");
    }
}

#[test]
fn enums_have_their_values_and_flags_take_any() {
    assert_eq!((Act::default(), Act::Default, Act::Gelu as u32), (Act::Relu, Act::Relu, 1));
    assert_eq!((Side::from_value(2), Side::from_value(0)), (Some(Side::Right), None));
    let access = Access::Read | Access::Execute;
    assert!(
        access == Access(5) && access.contains(Access::Read) && !access.contains(Access::Write)
    );
    assert!(shapes().flag_enum("Side").generate().unwrap().contains("pub struct Side(pub u32);"));
}

#[test]
fn a_dry_run_takes_the_struct_of_arguments() {
    let findings = |len| {
        let mut dry_run = Kernels::MIX.dry_run().unwrap();
        let inputs = [0, 1].map(|_| Floats { data: dry_run.buffer(100), len: 100 });
        let out: DevicePointer<f32> = dry_run.buffer_mut(len);
        dry_run.config(LaunchConfig::for_num_elems(100));
        dry_run.args(MixArgs { mix: Mix { inputs, out, gain: 1.0 } });
        names(dry_run.run().unwrap().report())
    };
    assert_eq!((findings(100), findings(99)), (vec![], vec!["out-of-bounds"]));
}

#[test]
fn a_dry_run_checks_the_types_of_its_arguments_and_says_what_it_was_not_given() {
    let mut dry_run = Kernels::SAXPY.dry_run().unwrap();
    let y = dry_run.buffer_mut::<f64>(50);
    let outcome = dry_run.args(SaxpyArgs { y, x: Null, a: 1.0, n: 100 }).run().unwrap();
    assert_eq!(names(outcome.report()), ["buffer-element"]);
    assert!(has_note(outcome.report(), "no grid and no block were set"));

    let mut dry_run = Kernels::MIX.dry_run().unwrap();
    let outcome = dry_run.block([32, 1, 1]).unknown_arg().run().unwrap();
    assert_eq!(outcome.report().notes(), ["what depends on argument 1, which has no value"]);
}

#[test]
fn instances_of_a_template_are_one_generic_struct() {
    assert_eq!(RangeI32::default(), Range { low: 0, high: 0 });
    assert_ne!(RangeF64 { low: 1.0, high: 2.0 }, Range { low: 1.0, high: 3.0 });
    assert_eq!((size_of::<Scaling<i32>>(), size_of::<ScalingF64>()), (24, 24));
}

#[test]
fn bindings_without_debug_types_say_that_they_are_weak() {
    let triton = Bindings::new().image("triton", TRITON_SCALE_ADD).generate().unwrap();
    for expected in ["**This binding is weak.**", "The block must be (128, 1, 1).", "AnyPointer<"] {
        assert!(triton.contains(expected), "{expected}");
    }
    let cubin = Bindings::new().image("cubin", CUBIN).generate().unwrap();
    assert!(cubin.contains("**This binding is weak.**"));
    let cut_short = &SHAPES[..SHAPES.find("// t Mix").unwrap()];
    let cut_short = Bindings::new().image("cut", cut_short).generate().unwrap();
    assert!(cut_short.contains("`cut` has weak bindings, such as"), "{cut_short}");
    assert!(!shapes().generate().unwrap().contains("weak"));
}

#[test]
fn a_kernel_that_cannot_be_bound_is_left_out_with_its_reason() {
    // One kernel's parameter differs between the architectures of this fatbin.
    let module = Bindings::new().image("typed", TYPED).generate().unwrap();
    assert!(module.contains("is left out: its architectures disagree"), "{module}");
    assert!(module.contains("`Range` has") && module.contains("pub unsafe fn affine("));
}

#[test]
fn a_kernel_that_cannot_be_checked_has_no_safe_method_and_says_why() {
    let module = shapes().generate().unwrap();
    assert!(module.contains("pub fn sample_i32(") && !module.contains("pub fn sample_f32("));
    assert!(module.contains("[`Kernels::sample_f32`] has no safe method, since "), "{module}");

    let own = shapes().replace_type("Floats", "crate::Floats").generate().unwrap();
    assert!(module.contains("pub fn mix(") && !own.contains("pub fn mix("));
    assert!(own.contains("since `mix` has a pointer in a union"), "{own}");

    let cubin = Bindings::new().image("cubin", CUBIN).generate().unwrap();
    assert!(cubin.contains("pub unsafe fn affine(") && !cubin.contains("pub fn affine("));
    assert!(cubin.contains("the binary does not hold the PTX"), "{cubin}");

    // Only the cubin for sm_80 has `only_old`.
    let fatbin = Bindings::new().image("typed", TYPED).generate().unwrap();
    assert!(fatbin.contains("pub fn only_new(") && !fatbin.contains("pub fn only_old("));
}

#[test]
fn a_file_without_kernels_gets_a_warning() {
    let module = Bindings::new().image("empty", ".version 8.0").generate().unwrap();
    assert!(module.contains("`empty` has no kernels."), "{module}");
}

#[test]
fn no_name_becomes_code() {
    // The name of a struct, of a field and of a parameter, in the comments that hold the types.
    let attack = "x%0Afn%20injected()%7B%7D%0A%60%60%60%22*/";
    let ptx = SHAPES.replace("Everything", attack).replace("gravity", attack);
    let ptx = ptx.replace("numBytes", attack);
    let module = Bindings::new().image("a\nfn injected(){}", ptx).generate().unwrap();
    let (items, _) = module.split_once("static EMBEDDED").unwrap();
    let with_name: Vec<_> = items.lines().filter(|line| line.contains("injected(")).collect();
    assert!(with_name.len() > 3, "{with_name:?}");
    for line in with_name {
        let is_comment = line.trim_start().starts_with("//") && !line.contains("```");
        // A fingerprint, in which each quote of the name is escaped.
        let is_string = line.trim().starts_with(['&', '"'])
            && line.matches("injected(").count() == line.matches(r#"(){}\n```\"*/"#).count();
        assert!(is_comment || is_string, "{line}");
    }
}

#[test]
#[cfg(unix)]
fn a_source_whose_path_nvcc_would_run_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    for (name, link) in [("a$(date).cu", "first.cu"), ("a`date`.cu", "second.cu")] {
        let [source, link] = [name, link].map(|name| folder.path().join(name));
        std::fs::write(&source, "").unwrap();
        std::os::unix::fs::symlink(&source, &link).unwrap();
        for path in [source, link] {
            let error = Bindings::new().file(path).generate().unwrap_err().to_string();
            assert!(error.contains(name) && error.contains("give it a path without"), "{error}");
        }
    }
}

#[test]
fn a_request_that_cannot_be_met_names_the_cause() {
    let cases = [
        (Bindings::new(), "name a `.cu` or `.ptx` file"),
        (Bindings::new().file("missing.cu"), "`missing.cu` is not a file"),
        (Bindings::new().image("text", "hello"), "`text`: "),
        (Bindings::new().image("unlinked.o", OBJECT), "is an object file or a library"),
        (shapes().image("shapes", SHAPES), "two inputs are called `shapes`"),
        (shapes().replace_type("Phisics", "crate::P"), "Physics"),
        (shapes().replace_type("Config", "crate::C"), "device::Config"),
        (shapes().replace_type("Physics", "P"), "begin the path with `crate::`"),
        (shapes().replace_type("Physics", "crate::P; fn f() {}"), "is not the path of a Rust type"),
        (shapes().flag_enum("Physics"), "no enum"),
        (shapes().family("any", ["saxpy", "mix"]), "`saxpy` and `mix` differ in number"),
        (shapes().replace_type("Physics", "crate::"), "is not the path of a Rust type"),
        (shapes().family("", ["offset_*"]), "cannot be a method's name"),
        (shapes().family("none", ["sum_*"]), "`sum_*`"),
    ];
    for (bindings, expected) in cases {
        let message = bindings.generate().unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    let message = shapes().build("no name").unwrap_err().to_string();
    assert!(message.contains("cannot be the name of a Rust module"), "{message}");
}
