//! Bindings of awkward kernels compile, cleanly, and do what they say.

use device_repr::Bindings;
use device_repr_tests::fixtures::binary::{CUBIN, TYPED};
use device_repr_tests::fixtures::{
    CASES_MANGLED, CASES_TYPED, DEVICE, LIBRARY_DEBUG, RUST_DEBUG, SHAPES, TRITON_COPY_TILE,
    TRITON_SCALE_ADD,
};
use device_repr_tests::tools::{Compiler, Scratch};

use super::{DEPENDENCY, assert_after_changes, built, crate_with};

/// Each is a keyword, a name of Rust's prelude or of the bindings, or alike to another.
const AWKWARD_NAMES: &str = r#"
    struct Self { int self, super, crate, type, _, __, gen, n, N, _pad, größe; };
    struct Option { char Some; alignas(8) int None; };
    struct Result { Option Ok; unsigned clone : 1, fmt : 2, set_fmt : 3; };
    struct Kernels { float* EMBEDDED; };
    struct P1 { Kernels P2; const int* Name; };
    struct u32 { int i32; };
    struct Copy { u32 core, device_repr, names; };
    struct Sized { int Send; };
    struct T { int t; };
    enum Default { from_value, Self_, self, contains, _1, a_b, aB };
    enum class Empty : short {};
    extern "C" {
    __constant__ Copy load_with;
    __device__ Default kernel_of;
    __global__ void load(Self self, Result Ok, P1 fn, Default match, Empty _, Sized* Some) {}
    __global__ void Load(T* None, int stream, int config, int arguments, int _launch) {}
    __global__ void async(Kernels* Err, const T* EMBEDDED, int* P1) {}
    __global__ void _2d() {}
    __global__ void __() {}
    }
    template <class U> __global__ void clone(U* T, U* t) {}
    template __global__ void clone(T*, T*);
    template __global__ void clone(u32*, u32*);
    template <class U> struct View { U* p; int n; };
    template <class U> struct Views { View<U> x, y; };
    template <class U> struct Deeper { Views<U> views; };
    template <class U> struct Link { Link* next; };
    template <int N, class U> struct Pointers { U* p[N]; };
    template <class U> __global__ void nests(Deeper<U>, Link<U>, Pointers<2, U>, Pointers<4, U>) {}
    template __global__ void nests(Deeper<float>, Link<float>, Pointers<2, float>, Pointers<4, float>);
    template __global__ void nests(Deeper<long>, Link<long>, Pointers<2, long>, Pointers<4, long>);
    __global__ void repeats(View<long long>, View<View<float>>) {}
    template <class U> __global__ void tables(U** p) {}
    template __global__ void tables(float**);
    template __global__ void tables(void**);
    union NoEq { int a; };
    template <class U> struct P2 { const U* T[2]; U* Name; };
    template <class U> struct alignas(16) Box { U value; P2<U> inner; };
    struct Holds { Box<NoEq> a; Box<bool> b; Box<Default> c; P2<NoEq> d; P2<void> e; P2<Empty> f; };
    template <class U> __global__ void boxed(Box<U> a, Box<U>* b, U** c, Holds d) {}
    template __global__ void boxed(Box<bool>, Box<bool>*, bool**, Holds);
    template __global__ void boxed(Box<NoEq>, Box<NoEq>*, NoEq**, Holds);
    struct SafeKernels { bool unchecked; };
    struct SafeFetchElement { int id, loaded; };
    extern "C" __global__ void unchecked(SafeKernels* id, SafeFetchElement loaded) { id->unchecked = loaded.id; }
    template <class U, class V> __global__ void fetch(U* y, V* z) { if (sizeof(U) == 8) *y = (U)malloc(8); }
    template __global__ void fetch(int*, int*);
    template __global__ void fetch(int*, bool*);
    template __global__ void fetch(long*, int*);
"#;

const STRICT_LINTS: &str = "#![forbid(unsafe_code)]
#![deny(warnings, missing_docs, missing_debug_implementations)]
#![deny(unreachable_pub, unused_qualifications, unused_results, rust_2018_idioms)]
#![deny(clippy::all, clippy::pedantic, clippy::undocumented_unsafe_blocks)]
//! Uses one kernel.";

#[test]
#[ignore = "needs the CUDA compilers"]
fn bindings_of_any_evidence_and_any_names_are_clean() {
    let awkward = built(AWKWARD_NAMES);
    let images: [(&str, &[u8]); 11] = [
        ("awkward", awkward.as_bytes()),
        ("shapes", SHAPES.as_bytes()),
        ("typed", CASES_TYPED.as_bytes()),
        ("mangled", CASES_MANGLED.as_bytes()),
        ("device", DEVICE.as_bytes()),
        ("library", LIBRARY_DEBUG.as_bytes()),
        ("from_rust", RUST_DEBUG.as_bytes()),
        ("scale_add", TRITON_SCALE_ADD.as_bytes()),
        ("copy_tile", TRITON_COPY_TILE.as_bytes()),
        ("cubin", CUBIN),
        ("fatbin", TYPED),
    ];
    let scratch = Scratch::with_dependencies("clean-bindings", DEPENDENCY);
    let mut program = STRICT_LINTS.to_owned();
    for (name, image) in images {
        let bindings = Bindings::new().image(name, image).generate().unwrap();
        scratch.write(&format!("src/{name}.rs"), &bindings);
        program += &format!("\nmod {name};");
    }
    program += "
        fn main() {
            let view = awkward::View::<f32>::default();
            let _ = awkward::Deeper { views: awkward::Views { x: view, y: view } };
            let _ = awkward::Pointers4Borrowed { p: [device_repr::Null; 4] };
            let _ = (awkward::SafeKernels { unchecked: true }, awkward::SafeKernels_::UNCHECKED);
            let _ = awkward::SafeFetchElement { id: 0, loaded: 0 };
            assert_eq!(awkward::Kernels::_2D.signature().unwrap().name(), \"_2d\");
            std::fs::write(\"embedded\", fatbin::Kernels::AFFINE.image()).unwrap();
        }";
    scratch.write("src/main.rs", &program);
    scratch.cargo(&["clippy", "--all-targets"]);
    scratch.cargo(&["run"]);
    assert_eq!(std::fs::read(scratch.0.join("embedded")).unwrap(), TYPED);
    let mut rustdoc = scratch.command(&["doc", "--no-deps"]);
    device_repr_tests::tools::run(rustdoc.env("RUSTDOCFLAGS", "-D warnings")).unwrap();
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn packed_bit_fields_that_cross_their_units_keep_their_places() {
    let source = r#"
        struct __attribute__((packed)) Crossing { char c; unsigned a : 30, b : 29; };
        struct __attribute__((packed)) FullWidth { unsigned a : 26; unsigned char b : 8; float f; };
        extern "C" __global__ void k(Crossing x, FullWidth y, int* out) { *out = x.b + y.b; }"#;
    let bindings = Bindings::new().image("k", Compiler::Nvcc.typed(source, 80)).generate().unwrap();
    assert!(bindings.contains("read_bits(&self._bitfield, 30, 29)"), "{bindings}");
    // nvcc does not say at which bit `FullWidth::b` begins, so that has bytes and no methods.
    assert!(
        bindings.contains("pub _bitfield: [u8; 5]") && bindings.contains("(FullWidth, f) == 5")
    );
    assert_eq!(bindings.matches("fn set_b(").count(), 1);
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn checked_in_bindings_refuse_a_file_in_which_like_things_have_changed_places() {
    let source = r#"enum Mode { OFF, ON };
        struct Flags { unsigned a : 4, b : 4; Mode mode : 1; };
        extern "C" __global__ void k(float* y, float scale, float bias, Flags** f) { *y = f[0]->a; }"#;
    let changes = [
        ("->a", "->b", "Ok(())"),
        ("scale, float bias", "bias, float scale", "2 of `k` had `scale` and now has `bias`"),
        ("a : 4, b : 4", "b : 4, a : 4", "now has `Flags = b@0:4 Unsigned, a@4:4 Unsigned, mode"),
        ("unsigned a", "int a", "now has `Flags = a@0:4 Signed"),
        ("OFF, ON", "ON, OFF", "mode@8:1 ON:0 OFF:1`"),
    ];
    let typed = |source: &str| Compiler::Nvcc.typed(source, 80);
    assert_after_changes("stale-bindings", typed, source, "K", &changes);
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_safe_method_needs_a_kernel_that_can_be_checked_in_every_architecture() {
    let folder = tempfile::tempdir().unwrap();
    let source = r#"extern "C" __global__ void plain(int* y) { *y = 1; }
        extern "C" __global__ void mixed(void** y) { if (ARCH == 800) *y = malloc(8); }"#;
    let source = format!(
        "#ifdef __CUDA_ARCH__\n#define ARCH __CUDA_ARCH__\n#else\n#define ARCH 0\n#endif\n{source}"
    );
    std::fs::write(folder.path().join("k.cu"), source).unwrap();
    let targets = [80, 90].map(|sm| format!("-gencode=arch=compute_{sm},code=compute_{sm}"));
    let bindings = Bindings::new().file(folder.path().join("k.cu")).nvcc_args(targets);
    let module = bindings.generate().unwrap();
    assert!(module.contains("pub fn plain(") && !module.contains("pub fn mixed("));
    assert!(module.contains("malloc") && module.contains("sm_80)."));
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_hundred_nested_structs_compile() {
    let mut source = "struct S0 { float* p; };".to_owned();
    source.extend((1..100).map(|n| format!("struct S{n} {{ S{} s; int x; }};", n - 1)));
    source += r#"extern "C" __global__ void k(S99 s, int* o) { *o = s.x; }"#;
    let bindings = Bindings::new().image("k", built(&source)).generate().unwrap();
    let program = "mod kernels;
        use kernels::*;
        fn main() {
            let mut dry_run = Kernels::K.dry_run().unwrap();
            let o = dry_run.buffer_mut::<i32>(1);
            let outcome = dry_run.args(KArgs { s: S99::default(), o }).run().unwrap();
            assert!(!outcome.report().is_refused());
        }";
    crate_with("nested-structs", &bindings, program).cargo(&["run"]);
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn two_files_share_their_types_and_each_name_means_what_it_does_in_cpp() {
    let header = r#"
        template <class T> struct Boxed { T value; };
        struct Shared { Boxed<int>* boxed; };
        template <class T> __global__ void fill(T* y) {}
        template __global__ void fill(float*);"#;
    let first = r#"
        struct Base { int n; };
        struct Derived : Base { int n; };
        struct __attribute__((packed)) Record { int a, b; };
        enum class Wide : unsigned long long { A = 1, B = 2, Top = 1ull << 63 };
        enum Masked : unsigned { None = 0, X = 1, Y = 2, Z = 4, All = 0xffffffff };
        extern "C" __global__ void reads(Shared s, Record* r) { r->a = s.boxed->value; }
        extern "C" __global__ void names(int, Derived arg1, Wide w, Masked m) {}
        template __global__ void fill(long*);
        template __global__ void fill(long long*);"#;
    let second = r#"extern "C" __global__ void points(Shared s) {}"#;
    let mut bindings = Bindings::new().replace_type("Record", "crate::Packed");
    for (name, source) in [("first", first), ("second", second)] {
        bindings = bindings.image(name, built(&format!("{header}{source}")));
    }
    let program = "
        mod kernels;
        use kernels::*;
        #[derive(Clone, Copy, Debug, device_repr::DeviceRepr)]
        #[repr(C, packed)]
        struct Packed { a: i32, b: i32 }
        fn main() {
            let s = Shared::default();
            let _ = (ReadsArgs { s, r: () }, PointsArgs { s });
            let _ = (<f32 as FillElement>::FILL, <i64 as FillElement>::FILL);
            let (w, m) = (Wide::A | Wide::Top, Masked::X | Masked::Z);
            let _ = NamesArgs { arg1_unnamed: 0, arg1: Derived::default(), w, m };
            assert_eq!(std::mem::offset_of!(Derived, n), 4);
            assert_eq!(std::mem::offset_of!(Derived, n_at_0), 0);
        }";
    crate_with("two-files", &bindings.generate().unwrap(), program).cargo(&["run"]);
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn an_own_type_is_held_to_its_size_its_alignment_and_its_fields() {
    let bindings = Bindings::new().image("shapes", SHAPES).replace_type("Physics", "crate::Own");
    let bindings = bindings.generate().unwrap();
    let test = |repr: &str, fields: &str| {
        let program = format!(
            "mod kernels;
            #[derive(Clone, Copy, Debug, device_repr::DeviceRepr)]
            #[repr({repr})]
            struct Own {{ {fields} }}
            fn main() {{}}"
        );
        crate_with("own-type", &bindings, &program).try_cargo(&["test"])
    };
    assert!(test("C", "gravity: f32, steps: u32").unwrap().contains("1 passed"));
    for (repr, fields, message) in [
        ("C", "gravity: f32", "`Physics` has 8 bytes, and `crate::Own` differs"),
        ("C, align(8)", "gravity: f32, steps: u32", "is aligned to 4, and `crate::Own` differs"),
        ("C", "steps: u32, gravity: f32", "[field-offset]"),
    ] {
        let errors = test(repr, fields).unwrap_err();
        assert!(errors.contains(message), "{errors}");
    }
}
