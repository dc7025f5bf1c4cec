//! Our reading of binaries against a real driver's. `MORE_BINARIES` may name a folder of further
//! cubins and fatbins for this device.

use std::process::Command;
use std::{env, fs};

use cudarc::driver::sys;
use cudarc::nvrtc::Ptx;
use device_repr::{Module, Parameter, Signatures};
use device_repr_tests::fixtures::{DEVICE, LIBRARY_PLAIN, binary};
use device_repr_tests::gpu::Gpu;
use device_repr_tests::tools::run;

/// Asserts that both give each kernel of `file` the same sizes, and returns how many there are.
fn assert_agreement(gpu: &Gpu, file: &[u8]) -> usize {
    let ours = Signatures::from_image_for(file, gpu.context.compute_capability().unwrap()).unwrap();
    let module = gpu.context.load_module(Ptx::from_binary(file.to_vec())).unwrap();
    for kernel in ours.kernels() {
        let function = module.load_function(kernel.mangled_name()).unwrap();
        let size_of_parameter = |index| {
            let (mut offset, mut size) = (0, 0);
            unsafe {
                sys::cuFuncGetParamInfo(function.cu_function(), index, &mut offset, &mut size)
            }
            .result()
            .map(|()| size)
            .ok()
        };
        let theirs: Vec<_> = (0..).map_while(size_of_parameter).collect();
        let sizes: Vec<_> = kernel.parameters().iter().map(Parameter::size).collect();
        assert_eq!(sizes, theirs, "{}", kernel.name());
    }
    assert!(!ours.kernels().is_empty());
    ours.kernels().len()
}

pub fn nvcc(file: &str, source: &str, arguments: &[String]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(file), source).unwrap();
    run(Command::new("nvcc").args(arguments).args([file, "-o", "out"]).current_dir(&folder))
        .unwrap();
    fs::read(folder.path().join("out")).unwrap()
}

fn sm(gpu: &Gpu) -> i32 {
    let (major, minor) = gpu.context.compute_capability().unwrap();
    major * 10 + minor
}

#[test]
#[ignore = "needs a GPU"]
fn the_driver_gives_the_sizes_that_we_read() {
    let gpu = Gpu::real();
    let arguments = ["-cubin".to_owned(), format!("-arch=sm_{}", sm(&gpu))];
    for ptx in [DEVICE, LIBRARY_PLAIN] {
        let count = assert_agreement(&gpu, &nvcc("k.ptx", ptx, &arguments));
        assert_eq!(count, Signatures::from_ptx(ptx).unwrap().kernels().len());
    }
    for fatbin in [binary::LZ4, binary::ZSTD, binary::TYPED] {
        assert_agreement(&gpu, fatbin);
    }
    for file in env::var_os("MORE_BINARIES").into_iter().flat_map(|at| fs::read_dir(at).unwrap()) {
        let path = file.unwrap().path();
        let count = assert_agreement(&gpu, &fs::read(&path).unwrap());
        println!("{}: {count} kernels agree", path.display());
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_driver_chooses_the_entry_that_we_choose() {
    // The parameter's size tells which architecture the source was compiled for.
    const SOURCE: &str = r#"
        #ifdef __CUDA_ARCH_SPECIFIC__
        struct Tag { char bytes[__CUDA_ARCH__ + 1]; };
        #elif defined(__CUDA_ARCH__)
        struct Tag { char bytes[__CUDA_ARCH__]; };
        #else
        struct Tag {};
        #endif
        extern "C" __global__ void tagged(Tag) {}"#;
    let gpu = Gpu::real();
    // N is this device.
    let pairs = [
        ["compute_80,code=sm_N", "compute_N,code=compute_N"],
        ["compute_80,code=sm_80", "compute_75,code=compute_75"],
        ["compute_80,code=compute_80", "compute_N,code=compute_N"],
        ["compute_N,code=sm_N", "compute_Na,code=sm_Na"],
        ["compute_N,code=compute_N", "compute_Na,code=compute_Na"],
        ["compute_N,code=sm_N", "compute_Na,code=compute_Na"],
        ["compute_80,code=sm_N", "compute_N,code=sm_N"],
    ];
    for [first, second] in pairs {
        for order in [[first, second], [second, first]] {
            println!("{order:?}");
            let gencode =
                |code: &str| format!("-gencode=arch={code}").replace('N', &sm(&gpu).to_string());
            let arguments = ["-fatbin".to_owned(), gencode(order[0]), gencode(order[1])];
            assert_agreement(&gpu, &nvcc("k.cu", SOURCE, &arguments));
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_driver_knows_which_ptx_a_cubin_comes_from() {
    let gpu = Gpu::real();
    let ptx = ".version 8.0\n.target sm_80\n.address_size 64\n.entry k() .maxntid 64 { ret; }\n";
    let cubin = nvcc("k.ptx", ptx, &["-cubin".to_owned(), format!("-arch=sm_{}", sm(&gpu))]);
    let bounds = |ptx: &str| {
        let module = Module::load_with_ptx(&gpu.context, &cubin, ptx).unwrap();
        module.kernel("k").unwrap().signature().bounds().max_block
    };
    assert_eq!(bounds(ptx), Some([64, 1, 1]));
    assert_eq!(bounds(&ptx.replace("sm_80", "sm_90")), None);
}

#[test]
#[ignore = "needs a GPU"]
fn a_binary_for_other_devices_says_what_it_was_built_for() {
    let error = Module::load(&Gpu::real().context, binary::OLD_CUBIN).unwrap_err().to_string();
    assert!(error.contains("built for sm_86"), "{error}");
}
