//! Kernels that have no safe launch say why, and keep their `unsafe` one.

use device_repr::{Error, Module, Result};
use device_repr_tests::fixtures::HAZARDS;
use device_repr_tests::gpu::{Gpu, ONE};
use device_repr_tests::on_both_drivers;

on_both_drivers! {
    a_kernel_that_cannot_be_bounded_is_refused_with_its_reason,
    the_bounds_have_to_fit_beside_the_parameters,
}

#[track_caller]
fn assert_uncheckable<T>(result: Result<T>, kernel: &str, reason: &str) {
    let Err(Error::Uncheckable { problem, .. }) = &result else {
        panic!("`{kernel}` gives {:?}", result.map(drop));
    };
    assert!(problem.contains(&format!("`{kernel}`")) && problem.contains(reason), "{problem}");
}

fn a_kernel_that_cannot_be_bounded_is_refused_with_its_reason(gpu: &Gpu) {
    let module = Module::load(&gpu.context, HAZARDS).unwrap();
    for (kernel, reason) in [
        ("tensor_map", "tensor map"),
        ("reads_texture", "texture"),
        ("writes_surface", "surface"),
        ("indirect_call", "through a pointer"),
        ("takes_function_address", "address of a function"),
        ("recurses", "recursive"),
        ("format_in_buffer", "no literal"),
        ("uses_heap", "malloc"),
        ("grows_stack", "alloca"),
    ] {
        assert_uncheckable(module.safe_kernel(kernel), kernel, reason);
        module.kernel(kernel).unwrap();
    }
}

/// A driver would not load these.
#[test]
fn an_instruction_that_is_not_known_is_refused_by_its_name() {
    let gpu = Gpu::simulated();
    for (instruction, name) in [
        ("scatter.global.u32 [%y], 1", "scatter"),
        ("scatter.u64 %y, %y", "scatter"),
        ("st.global.strided.u32 [%y], 1", "strided"),
    ] {
        let ptx = format!(
            ".version 8.0\n.target sm_80\n.address_size 64
            .entry k(.param .u64 y) {{ .reg .b64 %y; ld.param.u64 %y, [y]; {instruction}; ret; }}"
        );
        assert_uncheckable(Module::load(&gpu.context, ptx).unwrap().safe_kernel("k"), "k", name);
    }
}

/// Parameters can have 32,764 bytes, and before PTX 8.1 only 4,352.
fn the_bounds_have_to_fit_beside_the_parameters(gpu: &Gpu) {
    assert_eq!(last_word::<8184>(gpu, "8.1").unwrap(), 8183);
    assert_uncheckable(last_word::<8189>(gpu, "8.1"), "k", "parameters");
    assert_eq!(last_word::<1018>(gpu, "8.0").unwrap(), 1017);
    match last_word::<1086>(gpu, "8.0") {
        Ok(word) => assert_eq!(word, 1085),
        refused => assert_uncheckable(refused, "k", "parameters"),
    }
}

/// Has a safe launch copy the last of `WORDS` that it takes by value.
fn last_word<const WORDS: usize>(gpu: &Gpu, version: &str) -> Result<u32> {
    let (bytes, last) = (4 * WORDS, 4 * WORDS - 4);
    let ptx = format!(
        ".version {version}\n.target sm_80\n.address_size 64
        .entry k(.param .u64 y, .param .align 4 .b8 words[{bytes}]) {{
            .reg .b64 %y; .reg .b32 %word;
            ld.param.u64 %y, [y]; ld.param.u32 %word, [words+{last}]; st.global.u32 [%y], %word; ret;
        }}"
    );
    let kernel = Module::load(&gpu.context, ptx).unwrap().safe_kernel("k")?;
    let mut y = gpu.stream.alloc_zeros::<u32>(1)?;
    kernel.launch(
        &gpu.stream,
        ONE,
        (&mut y, std::array::from_fn::<_, WORDS, _>(|at| at as u32)),
    )?;
    Ok(gpu.stream.clone_dtoh(&y)?[0])
}
