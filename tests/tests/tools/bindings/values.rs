//! A value in Rust is the one that C++ has, or else the program does not compile or is refused.

use device_repr::Bindings;

use super::{assert_after_changes, built, built_with, crate_with};

const TYPES: &str = r#"
    #include <cuda_fp16.h>
    enum Side { Left = 1, Right };
    struct Plain { float x; __half h; union { int i; float f; }; };
    struct Inner { short n = -3; };
    struct Params {
        float gain = 1.0f; double bias = -2.5; Side side = Right; bool on = true; Inner inner[2];
        dim3 grid; __half h; const float* p; union { float f; int i = 7; };
    };
    struct Overridden { Inner inner = {0}; };
    class Private { int n; public: constexpr Private() : n(5) {} };
    struct Computed { int n; __device__ Computed() : n(threadIdx.x) {} };
    struct Unlisted { Side side; float gain = 1.0f; };
    template <class T> struct Scale { T by = 2; };
    namespace ns { struct InNamespace { int n = 4; }; extern "C" __global__ void c(InNamespace**) {} }
    struct Overloaded { int n = 6; };
    __global__ void over(Overloaded) {}
    __global__ void over(int) {}

    struct __align__(16) Body { float x, y, z, m; };
    struct Derived : Body {};
    struct Four { float x, y, z, w; };
    typedef Four __align__(16) AlignedFour;
    struct __attribute__((packed)) Packed { int a, b; };
    extern "C" __global__ void k(Plain, Params*, Overridden, Private, Computed, Unlisted, Scale<int>,
                                 Scale<float>, Body*, Derived*, AlignedFour*, Packed*) {}"#;

#[test]
#[ignore = "needs the CUDA compilers"]
fn defaults_and_alignments_are_those_of_cpp() {
    let bindings = Bindings::new().image("k", built(TYPES)).generate().unwrap();
    let program = "mod kernels;
        use kernels::*;
        fn main() {
            let Params { gain, bias, side, on, inner, grid, anonymous, .. } = Params::default();
            assert_eq!((gain, bias, side, on), (1.0, -2.5, Side::Right, true));
            assert_eq!((inner[1].n, grid.z, unsafe { anonymous.i }), (-3, 1, 7));
            assert_eq!(unsafe { ParamsAnonymous::default().i }, 7);
            assert_eq!((Plain::default().x, Overridden::default().inner.n), (0.0, 0));
            assert_eq!((ScaleI32::default().by, ScaleF32::default().by), (2, 2.0));
            assert_eq!([Private::default().n, InNamespace::default().n, Overloaded::default().n], [5, 4, 6]);
            assert_eq!(device_repr::bindings::zeroed::<Computed>().n, 0);
            assert_eq!([align_of::<Body>(), align_of::<Derived>(), align_of::<AlignedFour>()], [16; 3]);
            assert_eq!(align_of::<Packed>(), 1);
        }";
    let scratch = crate_with("default-values", &bindings, program);
    scratch.cargo(&["run"]);

    let program = "mod kernels;
        fn main() { (kernels::Computed::default(), kernels::Unlisted::default()); }";
    scratch.write("src/main.rs", program);
    let errors = scratch.try_cargo(&["check"]).unwrap_err();
    assert_eq!(errors.matches("error[E0599]").count(), 2, "{errors}");
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn two_files_that_disagree_on_a_default_give_none() {
    let source = |n| format!("struct P {{ int n = {n}; }}; __global__ void k{n}(P) {{}}");
    let one = Bindings::new().image("a", built(&source(1)));
    assert!(one.generate().unwrap().contains("Default for P"));
    assert!(!one.image("b", built(&source(2))).generate().unwrap().contains("Default for P"));
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_char_bit_field_has_the_sign_that_the_compiler_gives_it() {
    let source = "struct S { char d : 4; }; __global__ void k(S* s) {}";
    for (flags, getter) in [(&[][..], "-> i8"), (&["-Xcicc", "--unsigned_chars"], "-> u8")] {
        let bindings = Bindings::new().image("k", built_with(source, flags)).generate().unwrap();
        assert!(bindings.contains(&format!("fn d(&self) {getter}")), "{bindings}");
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_type_that_no_question_can_name_is_bound_without_a_default() {
    let source = r#"
        struct { float gain = 1.0f; } unnamed;
        namespace ns { extern "C" __global__ void k(decltype(unnamed) p) {} }"#;
    let bindings = Bindings::new().image("k", built(source)).generate().unwrap();
    assert!(bindings.contains("pub gain: f32") && bindings.contains("It has no `Default`"));
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn checked_in_bindings_refuse_a_file_in_which_a_value_has_changed() {
    let source = r#"enum Forces { GRAVITY = 1, DRAG = 2, WIND = 4 };
        enum Act { Relu, Gelu };
        struct Params { float gain = 1.0f; char shift : 4; Forces* forces; };
        template <Act A> __global__ void k(Params params) {}
        template __global__ void k<Relu>(Params);
        template __global__ void k<Gelu>(Params);"#;
    let changes = [
        ("WIND = 4", "WIND = 4, LIFT = 8", "Ok(())"),
        ("GRAVITY = 1, DRAG = 2", "DRAG = 1, GRAVITY = 2", "now has `enum Forces = DRAG:1"),
        ("WIND", "LIFT", "now has `enum Forces = GRAVITY:1 DRAG:2 LIFT:4`"),
        ("Relu, Gelu", "Tanh, Relu, Gelu", "had `k<Act::Gelu>` and now has `k<Act::Relu>`"),
        ("1.0f", "2.0f", "now has `Params{} = 00000040`"),
        ("char", "unsigned char", "now has `Params::shift = unsigned`"),
    ];
    assert_after_changes("stale-values", built, source, "K_GELU", &changes);
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_null_pointer_to_a_member_is_not_zero() {
    let source = r#"
        struct P { int a, b; };
        typedef int P::* Member;
        struct Plain { int P::* m; long n; };
        struct Nested { Plain inner[2]; const Member named; };
        struct Mixed { int P::* m; int n = 1; };
        struct Numbers { long many[4096]; private: long long hidden; };
        struct Set { int P::* m = &P::b; };
        struct Many { int P::* m[4096]; };
        struct Hides : Plain { long m; };
        __global__ void k(Plain, Nested, Mixed, Numbers*, Set, Many*, Hides) {}"#;
    let bindings = Bindings::new().image("k", built(source)).generate().unwrap();
    let program = "mod kernels;
        use kernels::*;
        fn main() {
            assert_eq!(Plain::default(), Plain { m: -1, n: 0 });
            assert_eq!((Nested::default().inner[1].m, Nested::default().named), (-1, -1));
            assert_eq!(Mixed::default(), Mixed { m: -1, n: 1 });
            assert_eq!(Numbers::default().many[4095], 0);
        }";
    let scratch = crate_with("member-pointers", &bindings, program);
    scratch.cargo(&["run"]);

    let program = "mod kernels;
        use kernels::*;
        fn main() { (Set::default(), Many::default(), Hides::default()); }";
    scratch.write("src/main.rs", program);
    let errors = scratch.try_cargo(&["check"]).unwrap_err();
    assert_eq!(errors.matches("error[E0599]").count(), 3, "{errors}");
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_value_that_nvcc_will_not_tell_gives_no_default() {
    let source = r#"
        union Val { float f; int i; };
        struct First { Val v; int n = 1; };
        struct Mutable { mutable int m; int n = 1; };
        struct Volatile { volatile int m; int n = 1; };
        struct Method { void (First::* call)(); };
        struct Braced { Val v{}; int n = 1; };
        struct Last { int n = 1; Val v; };
        __global__ void k(First, Mutable, Volatile, Method, Braced, Last) {}"#;
    let bindings = Bindings::new().image("k", built(source)).generate().unwrap();
    for name in ["First", "Mutable", "Volatile", "Method"] {
        let (before, _) = bindings.split_once(&format!("pub struct {name} ")).unwrap();
        let (_, doc) = before.rsplit_once("\n\n").unwrap();
        assert!(doc.contains("It has no `Default`"), "{name}: {doc}");
    }
    for name in ["Braced", "Last"] {
        assert!(bindings.contains(&format!("Default for {name} ")), "{name}");
    }
}
