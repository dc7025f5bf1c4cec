//! Instances of templates that the user names, and the templates that have none.

use std::fs;

use device_repr::Bindings;
use tempfile::TempDir;

const HEADER: &str = "template <class T> __global__ void shared(T* in_header) {}
    template <class T> __global__ void idle_in_header(T*) {}";

const SOURCE: &str = r#"#include "shared.h"
#include <cuda_bf16.h>
typedef __nv_bfloat16 floatX;
#define WIDTH 8
#define KERNEL(name) template <class T> __global__ void name(T*) {}
enum class Act { Relu, Gelu };
template <class T> struct Range { T low, high = 3; };
template <class P, class G> __global__ void adamw(P* weights, const G* gradients, Range<G> clip) {}
template <class T, int N = 4> static __global__ void __launch_bounds__(64) tile(T* y) { *y = N; }
template <Act A> __global__ void act(float* y) {}
namespace { template <class T> __global__ void hidden(T* y) {} }
namespace cuda::mine { template <class T> __global__ void nested(T* y) {} }
template <class T> __global__ void made(T* y) {}
template __global__ void made(int*);
template <class T> static __global__ void launched(T* y) {}
void host(float* y) { launched<<<1, 1>>>(y); }
KERNEL(idle_by_macro)
// template <class T> __global__ void in_comment(T*) {}
#if 0
template <class T> __global__ void skipped(T*) {}
#endif"#;

/// Bindings for `other.cu`, which has only the header's templates, and for `train.cu`.
fn project() -> (TempDir, Bindings) {
    let folder = tempfile::Builder::new().prefix("josé, my kernels").tempdir().unwrap();
    let other = "#include \"shared.h\"\n__global__ void plain() {}";
    let saved = format!("\u{feff}{}", SOURCE.replace('\n', "\r\n"));
    for (name, text) in [("shared.h", HEADER), ("other.cu", other), ("train.cu", &saved)] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let files = ["other.cu", "train.cu"].map(|name| folder.path().join(name));
    (folder, Bindings::new().files(files).nvcc_args(["-arch=sm_80", "-lineinfo"]))
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn named_instances_get_typed_kernels_and_only_templates_without_any_are_missed() {
    let cases = [
        ("adamw<floatX, float>", "adamw_bf16_f32"),
        ("adamw<__nv_bfloat16,float>", "adamw_bf16_f32"),
        ("tile<float>", "tile_f32_4"),
        ("tile<int, (WIDTH << 1)>", "tile_i32_16"),
        ("act<Act::Gelu>", "act_gelu"),
        ("hidden<int>", "hidden_i32"),
        ("nested<float>", "nested_f32"),
        ("::cuda::mine::nested<int>", "nested_i32"),
        ("made<int>", "made_i32"),
        ("shared<int>", "shared_i32"),
        ("shared<floatX>", "shared_bf16"),
    ];
    let (folder, bindings) = project();
    let bindings = bindings.instances(cases.map(|(instance, _)| instance));
    let module = bindings.generate().unwrap();
    let code = module.split("static EMBEDDED").next().unwrap();
    for (instance, method) in cases {
        assert!(code.contains(&format!("pub unsafe fn {method}(")), "{instance}: {code}");
    }
    for typed in ["pub gradients:", "pub in_header:", "pub high: f32"] {
        assert!(code.contains(typed), "{typed}: {code}");
    }
    let words = code.replace("///", "");
    let words = Vec::from_iter(words.split_whitespace()).join(" ");
    assert!(words.contains("names an instance: `idle_in_header`, `idle_by_macro`."), "{words}");

    // The source lines and the private names are the file's, and owe nothing to a temporary folder.
    let name = folder.path().file_name().unwrap().to_str().unwrap().rsplit(' ').next().unwrap();
    assert!(module.contains(&format!("{name}/train.cu")) && module.contains("_8_train_cu_"));
    assert!(module == bindings.generate().unwrap());
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn an_instance_that_nvcc_refuses_is_named_with_its_template() {
    let (_folder, bindings) = project();
    let bindings = bindings.instances(["made<float>", "adamw<float>", "tile<Missing>"]);
    let error = bindings.generate().unwrap_err().to_string();
    for part in
        ["`adamw<float>` is made at the end of", "train.cu:8. Give", "\"Missing\" is undefined"]
    {
        assert!(error.contains(part), "{part}: {error}");
    }
    assert!(!error.contains("`made<float>`"), "{error}");
}
