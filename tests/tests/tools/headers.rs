//! Generated headers and the vector types, before the real compilers.

use device_repr::*;
use device_repr_tests::shared_types::{Circle, World};
use device_repr_tests::tools::Compiler;

const KERNEL: &str = "
#ifdef __clang__
#undef __global__
#define __global__ __attribute__((global))
#endif
extern \"C\" __global__ void";

#[test]
#[ignore = "needs the CUDA compilers"]
fn every_compiler_takes_a_header_and_lays_it_out_as_rust_does() {
    let header = Header::definitions().with::<World>().generate().unwrap();
    let body = "if (auto* some = w.figure.as_Some()) *out = some->_0.is_Circle();";
    let best = "static_assert(alignof(device_repr::BestAligned<float3>) == 16, \"\");";
    let source = format!("{header}{best}{KERNEL} k(World w, int* out) {{ {body} }}");
    for compiler in Compiler::ALL {
        let flags = if matches!(compiler, Compiler::Nvcc) {
            &["-G"][..]
        } else {
            &["-G", "--device-int128"]
        };
        let signatures = Signatures::from_ptx(compiler.expect(&source, 80, flags)).unwrap();
        let report = signatures.kernels()[0].check::<(World, DevicePointer<i32>)>();
        assert!(
            report.findings().is_empty() && !report.to_string().contains("not checked"),
            "{compiler:?}: {report}"
        );
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
#[allow(dead_code, non_camel_case_types, non_snake_case, clippy::upper_case_acronyms)]
fn every_compiler_takes_names_that_its_own_headers_have() {
    #[derive(DeviceRepr)]
    #[repr(u8)]
    enum uint {
        INT_MAX,
        LITTLE_ENDIAN,
        __CUDACC__,
        DEVICE_REPR_FN,
    }
    #[derive(DeviceRepr)]
    #[repr(C)]
    struct half2 {
        M_PI: f32,
        uint: uint,
    }
    #[derive(DeviceRepr)]
    #[repr(C)]
    struct is_A(u8);
    #[derive(DeviceRepr)]
    #[repr(C, u8)]
    enum time {
        AFields(u8),
        A(is_A),
        BUFSIZ { SEEK_SET: half2 },
    }
    #[derive(DeviceRepr)]
    #[repr(C)]
    struct tm {
        tm: time,
        alloca: DevicePointer<[tm; 2]>,
    }

    let header = Header::definitions().with::<tm>().generate().unwrap();
    let body = "if (auto* it = t.tm.as_BUFSIZ()) *out = it->SEEK_SET_.uint == uint_::INT_MAX_;";
    let source = format!("{header}{KERNEL} k(tm_ t, int* out) {{ {body} }}");
    for compiler in Compiler::ALL {
        let signatures = Signatures::from_ptx(compiler.expect(&source, 80, &["-G"])).unwrap();
        let report = signatures.kernels()[0].check::<(tm, DevicePointer<i32>)>();
        assert!(report.findings().is_empty(), "{compiler:?}: {report}");
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn assertions_hold_an_existing_struct_to_the_rust_one() {
    let assertions = Header::assertions().with::<Circle>().generate().unwrap();
    for compiler in [Compiler::Nvcc, Compiler::Nvrtc, Compiler::Clang] {
        let compile =
            |fields| compiler.ptx(&format!("struct Circle {{ {fields} }};\n{assertions}"), 80, &[]);
        compile("float radius;").unwrap();
        for wrong in ["double radius;", "alignas(4) short radius;"] {
            assert!(compile(wrong).unwrap_err().contains("differs from the Rust type"));
        }
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn every_vector_type_has_the_size_and_alignment_that_nvcc_gives() {
    macro_rules! check {
        ($($vector:ty),*) => {{
            #[derive(DeviceRepr)]
            #[repr(C)]
            struct All($($vector),*);
            let header = Header::definitions().with::<All>().generate().unwrap();
            let assertions = [$((stringify!($vector), size_of::<$vector>(), align_of::<$vector>())),*].into_iter().enumerate();
            let assertions = assertions.map(|(at, (name, size, align))| {
                format!("static_assert(sizeof(All::_{at}) == {size} && alignof(decltype(All::_{at})) == {align}, \"{name}\");\n")
            });
            let source = format!("{header}{}{KERNEL} k(All all, char* out) {{ *out = all._0.x; }}", assertions.collect::<String>());
            let report = Signatures::from_ptx(Compiler::Nvcc.typed(&source, 90)).unwrap().kernels()[0].check::<(All, u64)>();
            assert!(report.findings().is_empty(), "{report}");
        }};
    }
    #[rustfmt::skip]
    check!(
        Char1, Char2, Char3, Char4, UChar1, UChar2, UChar3, UChar4, Short1, Short2, Short3, Short4,
        UShort1, UShort2, UShort3, UShort4, Int1, Int2, Int3, Int4, UInt1, UInt2, UInt3, UInt4,
        LongLong1, LongLong2, LongLong3, LongLong4, ULongLong1, ULongLong2, ULongLong3, ULongLong4,
        Float1, Float2, Float3, Float4, Double1, Double2, Double3, Double4, Half2, BFloat162,
        half::f16, half::bf16, float8::F8E4M3, float8::F8E5M2
    );
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn the_best_alignment_makes_one_wide_load_of_four() {
    #[derive(DeviceRepr)]
    #[repr(C)]
    struct Quad([f32; 4]);

    let header = Header::definitions().with::<best_aligned!(Quad)>().generate().unwrap();
    let loads = |ty: &str| {
        let ptx = Compiler::Nvcc.expect(
            &format!("{header}{KERNEL} k({ty}* to, {ty}* from) {{ *to = *from; }}"),
            80,
            &[],
        );
        (ptx.matches("ld.global").count(), ptx.matches("ld.global.v4").count())
    };
    assert_eq!([loads("Quad"), loads("device_repr::BestAligned<Quad>")], [(4, 0), (1, 1)]);
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn every_compiler_takes_the_header_of_a_struct_of_buffers() {
    use cudarc::driver::CudaSlice;

    #[derive(KernelArgument)]
    #[allow(dead_code)]
    struct Inputs<'a> {
        flag: bool,
        circles: &'a CudaSlice<Circle>,
        rows: &'a CudaSlice<[DevicePointer<f32>; 3]>,
        outputs: [SpanMut<'a, f32, u32>; 2],
    }
    let header = Header::definitions().with::<Inputs>().generate().unwrap();
    let body = "*in.outputs[1].data = in.circles->radius + *(*in.rows)[2];";
    let source = format!("{header}{KERNEL} k(Inputs in) {{ {body} }}");
    for compiler in Compiler::ALL {
        let signatures = Signatures::from_ptx(compiler.expect(&source, 80, &["-G"])).unwrap();
        let report = signatures.kernels()[0].check::<(Inputs,)>();
        assert!(
            report.findings().is_empty() && report.evidence() == Evidence::Typed,
            "{compiler:?}: {report}"
        );
    }
}
