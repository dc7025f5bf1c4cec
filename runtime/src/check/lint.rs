//! Hazards in kernels themselves, whoever launches them.

use std::collections::{HashMap, HashSet};

use device_repr_core::__private::MAX_ALIGN;
use device_repr_ptx::module::Module;
use device_repr_ptx::program::{Operand, Program, Symbol};

use super::Policy;
use crate::error::Result;
use crate::image::ptx::source;
use crate::image::{Signature, Signatures, binary, limits, target};
use crate::report::{Finding, Report, Rule, Subject};

/// All the parameter space that there was before CUDA 12.1, and that there is before sm_70.
const PORTABLE_PARAMETERS: usize = 4096;

/// Looks for hazards in the kernels and variables of a PTX file or a binary, and returns a report
/// for each that has any.
///
/// The lints are `over-aligned-parameter`, `large-parameters`, `warpid-read` and
/// `architectures-disagree`. They need no GPU, and never fire on a launch. Only PTX shows a read of
/// `%warpid`, and only PTX or types show an alignment.
///
/// # Errors
///
/// As for [`Signatures::from_image`].
pub fn lint(image: impl AsRef<[u8]>, policy: &Policy) -> Result<Vec<Report>> {
    let image = image.as_ref();
    let signatures = Signatures::from_image(image)?;
    let mut readers = HashSet::new();
    let mut note_readers = |ptx: &[u8]| {
        readers.extend(warpid_readers(source::text(ptx)?)?.into_iter().map(str::to_owned));
        Ok(())
    };
    if target::is_binary(image) {
        binary::each_ptx(image, note_readers)?;
    } else {
        note_readers(image)?;
    }

    let mut reports = Vec::new();
    for kernel in signatures.kernels() {
        let mut findings = parameter_findings(kernel);
        if readers.contains(kernel.mangled_name()) {
            findings.push(warpid());
        }
        let help = "keep `__CUDA_ARCH__` out of a kernel's parameters and their types, since the \
                    host passes the same bytes whichever device runs it";
        findings.extend(disagreement(kernel.disagreement.as_deref(), help));
        reports.push(kernel.report(Subject::Lint, policy, findings, Vec::new()));
    }
    for variable in signatures.symbols() {
        let help = "keep `__CUDA_ARCH__` out of a variable's size and type, since the host copies \
                    the same bytes whichever device holds it";
        let findings = Vec::from_iter(disagreement(variable.disagreement.as_deref(), help));
        let subject = Subject::VariableLint(variable.name().to_owned());
        reports.push(policy.report(subject, variable.evidence(), findings, Vec::new()));
    }
    reports.retain(|report| !report.findings().is_empty());
    Ok(reports)
}

fn disagreement(how: Option<&str>, help: &str) -> Option<Finding> {
    Some(Finding::new(Rule::ArchitecturesDisagree, how?, help))
}

/// The lints about the parameters' alignments and their total size.
fn parameter_findings(kernel: &Signature) -> Vec<Finding> {
    let (mut findings, mut total) = (Vec::new(), 0_usize);
    for (index, parameter) in kernel.parameters().iter().enumerate() {
        let align = parameter.align().unwrap_or(1);
        total =
            total.checked_next_multiple_of(align).unwrap_or(total).saturating_add(parameter.size());
        if align > MAX_ALIGN && !kernel.type_of(index).name.starts_with("CUtensorMap") {
            let message = format!(
                "the parameter is passed by value and aligned to {align}; above {MAX_ALIGN}, CUDA 7 \
                 to 9.1 corrupted the next argument, and the driver's offsets differ from C's"
            );
            let help = format!(
                "align the type to at most {MAX_ALIGN} or pass a pointer to it; a tensor map can stay as it is"
            );
            let finding = Finding::new(Rule::OverAlignedParameter, message, help);
            findings.push(finding.at(Some(index), parameter.name(), ""));
        }
    }
    if total > PORTABLE_PARAMETERS {
        let message = format!(
            "the parameters take {total} bytes; more than {PORTABLE_PARAMETERS} need CUDA 12.1 and sm_70, or later"
        );
        let help = "pass large data in a buffer or in `__constant__` memory";
        findings.push(Finding::new(Rule::LargeParameters, message, help));
    }
    findings
}

fn warpid() -> Finding {
    let message = "the kernel reads `%warpid`, a hardware slot that reaches 63 even in a small \
                   block, and that can change while the kernel runs";
    let help = "for the warp's index within its block, use \
                `(threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) / warpSize`";
    Finding::new(Rule::WarpidRead, message, help)
}

/// The kernels and functions that read `%warpid`, themselves or through what they call.
fn warpid_readers(text: &str) -> Result<HashSet<&str>> {
    const WARPID: &str = "%warpid";
    if !text.contains(WARPID) {
        return Ok(HashSet::new());
    }
    let module = Module::parse(text)?;
    // For each special register and each function, the kernels and functions that mention it.
    let mut users: HashMap<&str, HashSet<&str>> = HashMap::new();
    for function in &module.functions {
        let Ok(program) = Program::parse(&module, function, limits::STATEMENTS) else {
            // Of a body that cannot be read, only the text tells.
            let readers = users.entry(WARPID).or_default();
            readers.extend(text[function.body.clone()].contains(WARPID).then_some(function.name));
            continue;
        };
        let operands = program.instructions.iter().flat_map(|instruction| &instruction.operands);
        for symbol in operands.flat_map(Operand::symbols).chain(program.target_lists.concat()) {
            if let Symbol::Special(name) | Symbol::Other(name) = symbol {
                users.entry(name).or_default().insert(function.name);
            }
        }
    }
    let (mut readers, mut pending) = (HashSet::new(), vec![WARPID]);
    while let Some(name) = pending.pop() {
        pending.extend(users.remove(name).into_iter().flatten());
        readers.insert(name);
    }
    Ok(readers)
}
