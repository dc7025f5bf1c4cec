//! The type `SafeKernels`, which has what `Kernels` has, less the kernels that cannot be checked.
//!
//! Its names are taken last, so that no C++ name ever has to yield to one of them.

use super::families::Family;
use super::kernels::{Binding, KERNEL_ID};
use super::launch_method::Method;
use super::module::VariableMethod;
use super::writer::Writer;

/// Writes the type. `methods` are those of the `bindings`, and then those of the `families`.
pub(super) fn write(
    bindings: &[Binding],
    families: &[(String, Family)],
    methods: &[Method],
    variables: &[VariableMethod],
    writer: &mut Writer,
) {
    write_type(bindings, writer);
    let (of_kernels, of_families) = methods.split_at(bindings.len());
    let mut safe = Vec::new();
    for (binding, method) in bindings.iter().zip(of_kernels) {
        safe.extend(binding.obstacle.is_none().then(|| method.clone()));
    }
    for ((_, family), method) in families.iter().zip(of_families) {
        safe.extend(family.safe_method(method, writer));
    }
    writer.code.add_block(format!("\nimpl {}", writer.safe_kernels), |code| {
        for constant in bindings.iter().map(Binding::constant) {
            code.add_doc(format!("The same as [`Kernels::{constant}`]."));
            code.add(format!("pub const {constant}: {KERNEL_ID}<Kernels> = Kernels::{constant};"));
        }
        for VariableMethod { name, signature } in variables {
            code.blank_line();
            code.add_doc(format!("The same variable as [`Kernels::{name}`]."));
            code.add_block(signature, |code| code.add(format!("self.unchecked.{name}()")));
        }
        safe.iter().for_each(|method| method.write_safe(code));
    });
}

fn write_type(bindings: &[Binding], writer: &mut Writer) {
    let Writer { code, safe_kernels: name, .. } = writer;
    code.blank_line();
    code.add_doc("The loaded kernels, with a method that launches each with no `unsafe`.");
    code.add_doc(
        "Such a kernel is held to the buffers that it is lent, as [`device_repr::SafeKernel`] says. \
         Clones are cheap, and threads can share one.",
    );
    for Binding { method, obstacle, .. } in bindings {
        if let Some(why) = obstacle {
            code.add_doc(format!("[`Kernels::{method}`] has no safe method, since {why}."));
        }
    }
    code.add(format!(
        "#[derive(Clone, Debug)]
        pub struct {name} {{
            /// The same kernels and variables, for `unsafe` launches without the bounds checks.
            pub unchecked: Kernels,
        }}

        impl {name} {{
            /// Loads the embedded code. Each kernel gets its checks when it is first used.
            pub fn load(
                context: &std::sync::Arc<device_repr::cudarc::driver::CudaContext>,
            ) -> device_repr::Result<Self> {{
                Kernels::load(context).map(|unchecked| Self {{ unchecked }})
            }}

            /// [`load`](Self::load), with a choice of the dry run and of what is refused.
            pub fn load_with(
                context: &std::sync::Arc<device_repr::cudarc::driver::CudaContext>,
                options: &device_repr::ModuleOptions,
                policy: &device_repr::Policy,
            ) -> device_repr::Result<Self> {{
                Kernels::load_with(context, options, policy).map(|unchecked| Self {{ unchecked }})
            }}

            /// The same kernels, whose launches have `options`, such as a cluster's size.
            #[must_use]
            pub fn with_options(&self, options: device_repr::LaunchOptions) -> Self {{
                Self {{ unchecked: self.unchecked.with_options(options) }}
            }}

            /// The kernel behind one of the constants of this type, for all that its method does not offer.
            pub fn kernel_of(
                &self,
                id: {KERNEL_ID}<Kernels>,
            ) -> device_repr::Result<&device_repr::SafeKernel> {{
                self.unchecked.0.safe_kernel(id)
            }}
        }}"
    ));
}
