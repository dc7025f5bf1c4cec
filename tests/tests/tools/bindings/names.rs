//! A generated name leads to the kernel that it says, whatever is added to the sources.

use device_repr::Bindings;

use super::{built, crate_with};

/// The items of the module for these files, each of which is a path and its PTX.
fn module(files: &[(&str, &str)]) -> String {
    let add = |bindings: Bindings, (path, ptx): &(&str, &str)| bindings.image(path, *ptx);
    let module = files.iter().fold(Bindings::new(), add).generate().unwrap();
    module.split_once("static EMBEDDED").unwrap().0.to_owned()
}

/// The methods for kernels and variables, sorted. A generic one ends in `<`.
fn methods(module: &str) -> Vec<&str> {
    let (of_kernels, _) = module.split_once("pub struct SafeKernels").unwrap();
    let starts = of_kernels.lines().filter_map(|line| {
        let line = line.trim();
        let variable = line.strip_prefix("pub fn ").filter(|_| line.contains("Symbol<"));
        line.strip_prefix("pub unsafe fn ").or(variable)
    });
    let name = |rest| str::split_inclusive(rest, ['(', '<']).next().unwrap().trim_end_matches('(');
    let mut methods: Vec<_> = starts.map(name).collect();
    methods.sort_unstable();
    methods
}

/// The structs and enums that stand for C++ types, sorted.
fn types(module: &str) -> Vec<&str> {
    let items = module.split("device_repr::DeviceRepr)]").skip(1);
    let mut types: Vec<_> =
        items.filter_map(|item| item.split_once("pub ")?.1.split(' ').nth(1)).collect();
    types.sort_unstable();
    types
}

/// Each `impl` of a family's trait, as the trait, the type and the kernel.
fn choices(module: &str) -> Vec<String> {
    let impls = module.split("\n    impl ").filter_map(|item| {
        let (head, body) = item.split_once(" {")?;
        let kernel = body.split_once("> = Kernels::")?.1.split_once(';')?.0;
        head.contains(" for ").then(|| format!("{head}: {kernel}"))
    });
    impls.collect()
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_generic_method_covers_only_instances_that_differ_in_what_the_call_shows() {
    let source = r#"
        struct Add { typedef float Value; }; struct Mul { typedef int Value; };
        template <class T> struct Wide { typedef T Type; };
        template <class T, class Op> __global__ void hidden(T*) {}
        template <class T, class Op> __global__ void follows(T*, Op) {}
        template <class Op> __global__ void member(typename Op::Value*) {}
        template <class T, class Sum> __global__ void inner_sum(T*) {}
        template <class T, int N> __global__ void sized(T*) {}
        template <class T> __global__ void overloaded(T* y, int n) {}
        template <class T> __global__ void overloaded(T* y, T n) {}
        template <class T, class Sum> __global__ void sum(const T* x, Sum* total) {}
        template <class T, class Op> __global__ void both(T*) {}
        template <class T, class Op> __global__ void given(T*, Op) {}
        template <class T> __global__ void wide(typename Wide<T>::Type*) {}
        template <class T> __global__ void most(T*, const char*) {}
        void* instances[] = {
            (void*)hidden<float, Add>, (void*)hidden<int, Mul>,
            (void*)follows<float, Add>, (void*)follows<int, Mul>,
            (void*)member<Add>, (void*)member<Mul>,
            (void*)inner_sum<float, double>, (void*)inner_sum<int, int>,
            (void*)sized<float, 1>, (void*)sized<int, 2>,
            (void*)(void (*)(float*, int))overloaded, (void*)(void (*)(double*, double))overloaded,
            (void*)sum<float, double>, (void*)sum<int, long long>,
            (void*)both<float, Add>, (void*)both<int, Add>, (void*)both<int, Mul>,
            (void*)given<float, Add>, (void*)given<float, Mul>,
            (void*)wide<float>, (void*)wide<int>,
            (void*)most<char>, (void*)most<unsigned char>, (void*)most<signed char>,
        };"#;
    let module = module(&[("k", &built(source))]);
    let mut choices = choices(&module);
    choices.sort();
    let expected = [
        "BothAddElement for f32: BOTH_F32_ADD",
        "BothAddElement for i32: BOTH_I32_ADD",
        "GivenElement for Add: GIVEN_F32_ADD",
        "GivenElement for Mul: GIVEN_F32_MUL",
        "MostElement for i8: MOST_I8",
        "MostElement for u8: MOST_U8",
        "SumElement for f32: SUM_F32_F64",
        "SumElement for i32: SUM_I32_I64",
        "WideElement for f32: WIDE_F32",
        "WideElement for i32: WIDE_I32",
    ];
    assert_eq!(choices, expected);
    assert!(methods(&module).contains(&"most_char"), "{module}");
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_member_type_chooses_a_kernel_only_if_it_is_the_template_argument_or_its_vector() {
    let source = r#"
        template <class T> struct Of { typedef T Bits, Sum, Vector; };
        template <> struct Of<int> { typedef unsigned Bits; typedef int4 Vector; };
        template <> struct Of<double> { typedef unsigned long long Bits; typedef double Sum; };
        template <> struct Of<signed char> { typedef int Sum; };
        template <> struct Of<float> { typedef float Sum; typedef float4 Vector; };
        template <> struct Of<short> { typedef ushort2 Vector; };
        template <class T> __global__ void sort(typename Of<T>::Bits*) {}
        template <class T> __global__ void dot(const void*, typename Of<T>::Sum*) {}
        template <class T> __global__ void copy(typename Of<T>::Vector*) {}
        void* instances[] = {
            (void*)sort<int>, (void*)sort<double>,
            (void*)dot<signed char>, (void*)dot<float>, (void*)dot<double>,
            (void*)copy<int>, (void*)copy<float>, (void*)copy<short>,
        };"#;
    let module = module(&[("k", &built(source))]);
    let mut choices = choices(&module);
    choices.sort();
    let expected = [
        "CopyElement for device_repr::Float4: COPY_F32",
        "CopyElement for device_repr::Int4: COPY_I32",
        "DotElement for f32: DOT_F32",
        "DotElement for f64: DOT_F64",
    ];
    assert_eq!(choices, expected);
    for own in ["sort_i32", "sort_f64", "dot_i8", "copy_i16"] {
        assert!(methods(&module).contains(&own), "{own}");
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_named_family_leaves_out_a_plain_char_and_says_so() {
    let source = r#"extern "C" {
        __global__ void add_i8(char* y) {}
        __global__ void add_i32(int* y) {}
        __global__ void add_f32(float* y) {}
    }"#;
    let bindings = Bindings::new().image("k", built(source)).family("add", ["add_*"]);
    let module = bindings.generate().unwrap();
    assert_eq!(choices(&module), ["AddElement for i32: ADD_I32", "AddElement for f32: ADD_F32"]);
    assert!(module.contains("`add_i8` is left out of the family `add`"), "{module}");
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn an_instance_is_called_after_its_enumerator() {
    let source = r#"
        namespace nn { enum class Act { Relu, Gelu }; }
        template <nn::Act A> struct Config { int n; };
        template <nn::Act A> __device__ int count;
        template <nn::Act A, class T> __global__ void act(T* y) { *y = count<A>; }
        template <class C> __global__ void nested(C) {}
        void* instances[] = {
            (void*)act<nn::Act::Gelu, float>, (void*)act<nn::Act::Gelu, int>,
            (void*)act<nn::Act::Relu, int>, (void*)nested<Config<nn::Act::Gelu>>,
        };"#;
    let expected = [
        "act_gelu<",
        "act_gelu_f32",
        "act_gelu_i32",
        "act_relu_i32",
        "count_gelu",
        "count_relu",
        "nested_config_gelu",
    ];
    for source in [source, &source.replace("{ Relu", "{ Tanh, Relu")] {
        assert_eq!(methods(&module(&[("k", &built(source))])), expected);
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_variable_and_a_scope_have_their_enumerators_too() {
    let source = r#"
        enum Mode { LOW = -2147483647 - 1, MINUS = -1, A, B, ALIAS = B, LAST };
        namespace { enum class Wide : unsigned long long { Top = ~0ull }; }
        template <Mode M> struct Outer { struct Op {}; enum Kind { Row, Column }; };
        template <Mode M> __device__ int var;
        template <Wide W> __device__ int wide;
        template <Outer<B>::Kind K> __device__ int kind;
        template <class Op> __global__ void run(int*) {}
        __global__ void set() {
            var<LOW> = var<MINUS> = var<A> = var<LAST> = var<(Mode)7> = 1;
            wide<Wide::Top> = kind<Outer<B>::Column> = 1;
        }
        void* instances[] = { (void*)run<Outer<A>::Op>, (void*)run<Outer<B>::Op> };"#;
    for source in [source, &source.replace(" A, B", " NEW, A, B")] {
        assert_eq!(
            methods(&module(&[("k", &built(source))])).join(" "),
            "kind_outer_b_column run_outer_a_op run_outer_b_op set var_7 var_a var_last var_low \
             var_minus wide_anonymous_namespace_top"
        );
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn an_instance_goes_by_value_where_the_file_has_no_enumerators() {
    let source = r#"
        enum class Act { None = -1, Relu, Gelu };
        struct AnOperationWithANameThatIsTooLongForTheNameOfAMethod;
        template <Act A> __device__ int count;
        template <Act A, class T> __global__ void act(T* y) { *y = count<A>; }
        template <Act A, class Op> __global__ void apply() {}
        void* instances[] = {
            (void*)act<Act::Gelu, float>, (void*)act<Act::Gelu, int>, (void*)act<Act::None, int>,
            (void*)apply<Act::Relu, AnOperationWithANameThatIsTooLongForTheNameOfAMethod>,
        };"#;
    let typed = built(source);
    let plain = typed.split_once("// device-repr:types").unwrap().0;
    assert_eq!(
        methods(&module(&[("k", plain)])).join(" "),
        "act_value_1< act_value_1_f32 act_value_1_i32 act_value_minus1_i32 apply_value \
         count_value_1< count_value_minus1<"
    );
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_name_does_not_pass_to_what_another_file_adds() {
    let first = built(
        "namespace ns { __global__ void step(float* y) {} __constant__ float gain; }
        __constant__ float bias;
        template <class T> __global__ void fill(T* y) {}
        template <class T> __global__ void zero(T* y) {}
        void* instances[] = { (void*)fill<float>, (void*)fill<int>, (void*)zero<float>, (void*)zero<int> };",
    );
    let second = built(
        r#"extern "C" __global__ void step(float* y) {}
        extern "C" __global__ void fill(float* y) {}
        extern "C" __global__ void fill_f32(float* y) {}
        __constant__ float gain, bias;
        template <class T> __global__ void zero(T* y) { *y = 1; }
        void* instances[] = { (void*)zero<short>, (void*)zero<double> };"#,
    );
    let (first, second) = (("fw/k.ptx", &*first), ("bw/k.ptx", &*second));
    assert_eq!(
        methods(&module(&[first])).join(" "),
        "bias fill< fill_f32 fill_i32 gain step zero< zero_f32 zero_i32"
    );
    for files in [[first, second], [second, first]] {
        assert_eq!(
            methods(&module(&files)).join(" "),
            "bw_k_bias bw_k_fill_f32 bw_k_zero< fill_generic< fill_i32 fw_k_bias fw_k_fill_f32 \
             fw_k_zero< k_fill k_gain k_step ns_gain ns_step zero_f32 zero_f64 zero_i16 zero_i32"
        );
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_name_does_not_pass_to_an_enumerator_that_is_added() {
    let cases = [
        ("Act", "ACT_RELU, ACT_GELU", "Relu Gelu"),
        ("Act", "ACT_RELU, ACT_GELU, RELU", "ActRelu ActGelu RELU"),
        ("Act", "ACT_FAST_GELU, ACT_FAST_TANH", "FastGelu FastTanh"),
        ("Act", "ACT_FAST_GELU, ACT_FAST_TANH, ACT_GELU", "FastGelu FastTanh Gelu"),
        ("Op", "FusedAdd, FusedMul", "FusedAdd FusedMul"),
        ("Op", "FusedAdd, FusedMul, Add", "FusedAdd FusedMul Add"),
        ("Op", "FUSED_ADD, FUSED_MUL", "Add Mul"),
        ("Op", "FUSED_ADD, FUSED_MUL, ADD", "FusedAdd FusedMul ADD"),
    ];
    let mut source = String::new();
    for (n, (name, enumerators, _)) in cases.iter().enumerate() {
        source += &format!(
            "namespace n{n} {{ enum {name} {{ {enumerators} }}; __global__ void k({name}) {{}} }}"
        );
    }
    let module = module(&[("k", &built(&source))]);
    for (n, (name, _, expected)) in cases.iter().enumerate() {
        let (_, body) = module.split_once(&format!("pub enum N{n}{name} {{")).unwrap();
        let lines = body.split_once('}').unwrap().0.lines();
        let variants = lines.filter_map(|line| Some(line.trim().split_once(" = ")?.0));
        assert_eq!(Vec::from_iter(variants).join(" "), *expected);
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn types_and_fields_of_one_name_are_not_numbered() {
    let source = |order: [&str; 2]| {
        format!(
            r#"namespace a {{ struct P {{ int x; }}; }} namespace b {{ struct P {{ float x; }}; }}
            struct Base {{ int n; }};
            struct S : Base {{ int n; union {{ int i; char c; }}; int low : 3;
                              union {{ float f; int j; }}; int high : 3; }};
            extern "C" __global__ void k({}::P, {}::P, S) {{}}"#,
            order[0], order[1]
        )
    };
    // Without the stand-in for nvcc, the two structs have no namespaces.
    let names = |order| {
        let ptx = device_repr_tests::tools::Compiler::Nvcc.typed(&source(order), 80);
        let module = module(&[("k", &ptx)]);
        for field in ["n_at_0", "anonymous_i", "anonymous_f", "_bitfield_at_12", "_bitfield_at_20"]
        {
            assert!(module.contains(&format!("pub {field}:")), "{field}: {module}");
        }
        let name = |field| module.split_once(field).unwrap().0.rsplit("pub struct ").next();
        ["`int x`", "`float x`"].map(|field| name(field).unwrap().to_owned())
    };
    assert_eq!(names(["a", "b"]), names(["b", "a"]));
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_name_does_not_pass_to_a_field_or_a_parameter_that_is_added() {
    let source = r#"
        struct Conv { int K, rowCount, k, row_count; unsigned B : 4, b : 4; };
        extern "C" __global__ void conv(Conv c, int N, int n) {}"#;
    let bindings = Bindings::new().image("k", built(source)).generate().unwrap();
    for old in ["pub k:", "pub row_count:", "pub n:", "fn b(", "fn set_b("] {
        assert!(!bindings.contains(old), "{old}");
    }
    let program = "mod kernels;
        use kernels::*;
        fn main() {
            let mut c = Conv { K: 1, rowCount: 2, k_: 3, row_count_: 4, ..Conv::default() };
            c.set_B(5);
            c.set_b_(6);
            assert_eq!((c.B(), c.b_(), c._bitfield[0]), (5, 6, 0x65));
            assert_eq!([std::mem::offset_of!(Conv, K), std::mem::offset_of!(Conv, k_)], [0, 8]);
            let mut dry_run = Kernels::CONV.dry_run().unwrap();
            let outcome = dry_run.args(ConvArgs { c, N: 7, n_: 8 }).run().unwrap();
            assert!(outcome.report().findings().is_empty(), \"{}\", outcome.report());
        }";
    crate_with("added-field", &bindings, program).cargo(&["run"]);
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_type_in_a_template_is_called_after_the_enumerator() {
    let source = r#"
        enum Mode { MODE_A, MODE_B };
        template <Mode M> struct Outer { struct In { int x; }; enum Kind { Row, Column }; };
        __global__ void a(Outer<MODE_A>::In, Outer<MODE_A>::Kind) {}
        __global__ void b(Outer<MODE_B>::In, Outer<MODE_B>::Kind) {}"#;
    for source in [source, &source.replace("{ MODE_A", "{ MODE_NEW, MODE_A")] {
        assert_eq!(
            types(&module(&[("k", &built(source))])),
            ["OuterModeAIn", "OuterModeAKind", "OuterModeBIn", "OuterModeBKind"]
        );
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_name_does_not_pass_to_a_type_that_another_file_adds() {
    let first = built(
        "namespace blur {
            enum Edge { Clamp, Wrap };
            struct Params { Edge edge; };
            __global__ void run(Params) {}
        }",
    );
    let second = built(
        "enum Edge { Wrap, Clamp }; struct Params { Edge edge; }; __global__ void other(Params) {}",
    );
    assert_eq!(types(&module(&[("first", &first)])), ["Edge", "Params"]);
    assert_eq!(
        types(&module(&[("first", &first), ("second", &second)])),
        ["BlurEdge", "BlurParams", "SecondEdge", "SecondParams"]
    );
}
