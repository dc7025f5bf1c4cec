//! The dry run for a test or a command that has no GPU.

#[cfg(feature = "cli")]
pub(crate) mod command;
mod kernel;
mod outcome;
mod stand_ins;

use device_repr_core::__private::Borrow;
use device_repr_core::{DeviceLayout, DevicePointer, Layout};
pub use outcome::{DryRunOutcome, Reach};
use stand_ins::StandIns;

use super::body::Body;
use super::launch::Launch;
use super::trace::Trace;
use super::verdict::{Location, Memory};
use crate::argument::{Arguments, Given, Prepared, Spec};
use crate::check::Policy;
use crate::check::geometry::Limits;
use crate::check::guard::{Guard, may_be_address};
use crate::error::{Error, Result};
use crate::image::Signature;
use crate::model::Bytes;
use crate::report::Rule::*;
use crate::report::{Finding, Level, Report, Rule, Subject};

/// Twice what the driver takes. It bounds the memory that a damaged file can ask for.
const MAX_PARAMETER: usize = 1 << 16;

/// The rules about arguments of the wrong number or size.
const MISFITS: [Rule; 5] =
    [MissingArgument, ExtraArgument, ArgumentTooSmall, ArgumentTooLarge, WiderInteger];

/// A launch to try without a GPU, to see how far the kernel reaches into each buffer.
///
/// A buffer is only a length here. [`buffer`](Self::buffer) and [`buffer_mut`](Self::buffer_mut)
/// return a pointer that stands for it, as an argument or at any depth inside one. The grid and the
/// block are 1 until they are set. [`args`](Self::args) also checks the arguments' types.
///
/// The report also has the findings about geometry that hold on every device: `empty-launch`,
/// `dimension-limit`, `block-over-bounds`, `block-not-required` and `cluster-size`. With no driver
/// to ask, a read outside a view is `out-of-bounds`. A write through a `&` buffer is a finding, as
/// it is in a safe launch.
///
/// A kernel gets no findings about its accesses, and a note, if it has over 400,000 statements, 32
/// nested scopes, or 1,000,000 operations with its calls inlined. The same goes for one with
/// `.blocksareclusters`, and for a block other than its `.reqntid`. A thread stops, with a note, at
/// a call that is over 24 deep, or that comes after 4 MiB of inlined text.
///
/// ```
/// use device_repr::DryRun;
///
/// // `fill(float* y) { y[threadIdx.x] = 0; }`
/// let ptx = ".version 8.0 .entry fill(.param .u64 y) {
///     .reg .b32 %i; .reg .b64 %y;
///     ld.param.u64 %y, [y]; mov.u32 %i, %tid.x; mad.wide.u32 %y, %i, 4, %y;
///     st.global.u32 [%y], 0;
/// }";
/// let mut launch = DryRun::new(ptx, "fill")?;
/// let y = launch.buffer_mut::<f32>(100);
/// let outcome = launch.block([128, 1, 1]).arg(&y).run()?;
///
/// assert_eq!(outcome.report().findings()[0].name(), "out-of-bounds");
/// assert_eq!(outcome.reach(y).bytes, 512);
/// # Ok::<(), device_repr::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct DryRun {
    signature: Signature,
    body: Body,
    policy: Policy,
    /// Its `buffers` stay empty until it runs.
    launch: Launch,
    /// Whether a grid or a block has been set.
    has_shape: bool,
    stand_ins: StandIns,
    /// What is known of each argument.
    known: Vec<Known>,
    /// Whether `args` has been called, if only with `()`.
    checks_types: bool,
    /// What the command has to say of the fields that it gave no value.
    notes: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
enum Known {
    Nothing,
    Value,
    TypeAndValue(&'static Layout),
}

impl DryRun {
    /// A launch of the kernel called `kernel`, which is found as by
    /// [`Signatures::kernel`](crate::Signatures::kernel).
    ///
    /// `image` is PTX, or a binary that embeds the kernel's PTX. Of several architectures the first
    /// is taken, and of `sm_90` and `sm_90a` the one that such a device would run.
    ///
    /// To try several launches of one kernel, clone this before giving it arguments.
    ///
    /// # Errors
    ///
    /// If the input cannot be read, or has no PTX for such a kernel. A body that cannot be read is no
    /// error: it has no findings, and the report says so.
    pub fn new(image: impl AsRef<[u8]>, kernel: &str) -> Result<Self> {
        let (signature, body) = kernel::read(image.as_ref(), kernel)?;
        let mut launch = Launch::default();
        (launch.geometry.grid, launch.geometry.block) = ([1; 3], [1; 3]);
        Ok(Self {
            signature,
            body,
            policy: Policy::default(),
            launch,
            has_shape: false,
            stand_ins: StandIns::default(),
            known: Vec::new(),
            checks_types: false,
            notes: Vec::new(),
        })
    }

    /// Sets the number of blocks in x, y and z.
    pub fn grid(&mut self, blocks: [u32; 3]) -> &mut Self {
        (self.launch.geometry.grid, self.has_shape) = (blocks, true);
        self
    }

    /// Sets the number of threads of a block in x, y and z.
    pub fn block(&mut self, threads: [u32; 3]) -> &mut Self {
        (self.launch.geometry.block, self.has_shape) = (threads, true);
        self
    }

    /// Sets the number of blocks of a cluster, which is otherwise the kernel's own, or else 1.
    pub fn cluster(&mut self, blocks: [u32; 3]) -> &mut Self {
        self.launch.geometry.cluster = Some(blocks);
        self
    }

    /// Sets the bytes of dynamic shared memory.
    pub fn shared_mem_bytes(&mut self, bytes: u32) -> &mut Self {
        self.launch.geometry.dynamic_shared = bytes;
        self
    }

    /// Sets the grid, the block and the dynamic shared memory.
    #[cfg(feature = "cudarc")]
    pub fn config(&mut self, config: cudarc::driver::LaunchConfig) -> &mut Self {
        self.grid(config.grid_dim.into()).block(config.block_dim.into());
        self.shared_mem_bytes(config.shared_mem_bytes)
    }

    /// Sets the policy of the report.
    pub fn policy(&mut self, policy: Policy) -> &mut Self {
        self.policy = policy;
        self
    }

    /// A pointer that stands for a `&` buffer of `len` elements. It is never null.
    pub fn buffer<T>(&mut self, len: usize) -> DevicePointer<T> {
        self.stand_ins.add(len, Borrow::Shared)
    }

    /// A pointer that stands for a `&mut` buffer of `len` elements. It is never null.
    pub fn buffer_mut<T>(&mut self, len: usize) -> DevicePointer<T> {
        self.stand_ins.add(len, Borrow::Mutable)
    }

    /// Moves the start of `buffer` on by `bytes`, as for a view, and returns the pointer to use for
    /// it. Its length stays. Until then a buffer is aligned for any type.
    pub fn misalign<T>(&mut self, buffer: DevicePointer<T>, bytes: u32) -> DevicePointer<T> {
        DevicePointer::from_address(self.stand_ins.misalign(buffer.address(), bytes))
    }

    /// Adds the next argument. Only its size is compared with the parameter.
    pub fn arg<T: DeviceLayout>(&mut self, value: &T) -> &mut Self {
        // SAFETY: `value` is a live `T`, and `DeviceLayout` promises that `LAYOUT` describes it, so
        // its numbers, pointers and tags are initialised.
        unsafe { self.launch.push_value(T::LAYOUT, std::ptr::from_ref(value).cast()) };
        self.known.push(Known::Value);
        self
    }

    /// Appends all of `arguments`: a tuple, or a kernel's struct of arguments from generated bindings.
    /// They get a launch's checks of types and values, and a refusal has the launch's report.
    ///
    /// Pointers from [`buffer`](Self::buffer) and [`buffer_mut`](Self::buffer_mut) take the place of
    /// buffers. A list that holds one of cudarc's buffers does not build.
    ///
    /// The run then takes a launch's steps: types, geometry, values and accesses. The first step
    /// that refuses gives the report. If none refuses, the report has the warnings of all four.
    ///
    /// - A stand-in is checked as the buffer that it stands for: its alignment, and its `&` or
    ///   `&mut` against `const`. One from `buffer_mut` that is passed twice stands for raw
    ///   pointers.
    /// - Where a launch under the strict policy passes `AssumeConst`, allow `shared-for-mutable`
    ///   here.
    /// - With no driver to ask, an integer for a pointer is taken for a length only below 65,536.
    pub fn args<A: Arguments>(&mut self, mut arguments: A) -> &mut Self {
        const {
            assert!(
                !Spec::any_has_buffers(A::SPECS),
                "a `DryRun` has no device for a cudarc buffer; pass a pointer from its `buffer` or `buffer_mut`"
            )
        };
        let mut prepared = Prepared::new();
        // SAFETY: `arguments` is not moved, changed or dropped before `prepared` is last used below.
        unsafe { arguments.__push(&mut prepared) };
        for (index, spec) in prepared.specs().enumerate() {
            self.known.push(Known::TypeAndValue(spec.layout));
            // SAFETY: these are the bytes of a live argument, which its `Spec` describes. With no
            // buffers among them, none is left to be filled in.
            unsafe { self.launch.push_value(spec.layout, prepared.bytes(index)) };
        }
        self.checks_types = true;
        self
    }

    /// Adds the next argument without a value, such as a tensor map. What depends on it is not checked.
    pub fn unknown_arg(&mut self) -> &mut Self {
        self.launch.push_unknown(self.next_size());
        self.known.push(Known::Nothing);
        self
    }

    /// The size of the parameter that the next argument is for.
    fn next_size(&self) -> usize {
        let next = self.signature.parameters().get(self.known.len());
        next.map_or(0, |parameter| parameter.size().min(MAX_PARAMETER))
    }

    /// Runs the threads that seem to reach furthest, and reports on their accesses and on the geometry.
    ///
    /// # Errors
    ///
    /// If the arguments differ from the kernel's parameters in number or in size, or if a buffer is
    /// longer than 2^47 bytes. For those from [`args`](Self::args), the policy decides as it does in a
    /// launch, and the error is that launch's [`Error::Refused`].
    pub fn run(&self) -> Result<DryRunOutcome> {
        self.check_sizes()?;
        let (signature, mut launch) = (&self.signature, self.launch.clone());
        let geometry = launch.geometry.judge(&Limits::of_any_device(signature.bounds()));

        launch.geometry.cluster.get_or_insert(signature.bounds().cluster.unwrap_or([1; 3]));
        launch.buffers = self.stand_ins.buffers_in(&launch)?;
        let trace = Trace::new(&self.body, &launch, None, true);
        let mut accesses = trace.findings(&launch, signature, &self.policy, &NoDriver);
        accesses.retain(|finding| self.has_shape || finding.rule != GridTooSmall);
        let notes = trace.notes(&launch, signature);
        let mut report = if self.checks_types {
            let accesses = signature.report(Subject::DryRun, &self.policy, accesses, notes);
            self.judge_as_launch(&launch, geometry, accesses)?
        } else {
            signature.report(Subject::DryRun, &self.policy, [geometry, accesses].concat(), notes)
        };
        for (number, _) in (1..).zip(&self.known).filter(|(_, it)| matches!(it, Known::Nothing)) {
            report.add_note(format!("what depends on argument {number}, which has no value"));
        }
        self.notes.iter().for_each(|note| report.add_note(note.clone()));
        if !self.has_shape {
            report.add_note("any thread but the first, since no grid and no block were set".into());
        }
        Ok(DryRunOutcome { report, reaches: outcome::reaches(&trace, &launch, &self.stand_ins) })
    }

    /// The report of the first of a launch's steps that refuses, or else the warnings of them all.
    fn judge_as_launch(
        &self,
        launch: &Launch,
        geometry: Vec<Finding>,
        accesses: Report,
    ) -> Result<Report> {
        let Self { signature, policy, stand_ins, .. } = self;
        let given = self.known.iter().enumerate().map(|(index, known)| {
            let &Known::TypeAndValue(layout) = known else { return None };
            Some(Given { layout, buffers: stand_ins.fields_in(launch, index) })
        });
        let (types, guards) = signature.judge(given.collect(), policy);
        let is_misfit = |it: &Finding| it.level() == Level::Refuse && MISFITS.contains(&it.rule);
        if types.findings().iter().any(is_misfit) {
            return Err(Error::Refused(types));
        }
        let test = |guard: &Guard| {
            let bits = Some(launch.guarded(guard)).filter(|&bits| !guard.passes(bits))?;
            guard.finding(signature, bits, may_be_address, || stand_ins.is_empty_at(bits as u64))
        };
        let values = guards.iter().filter_map(test).collect();
        let report = |findings| signature.report(Subject::Launch, policy, findings, Vec::new());

        let notes = [accesses.notes(), types.notes()].concat();
        let steps = [types, report(geometry), report(values), accesses];
        let findings = steps.iter().flat_map(Report::findings).cloned().collect();
        let refusal = steps.into_iter().find(Report::is_refused);
        Ok(refusal.unwrap_or_else(|| signature.report(Subject::DryRun, policy, findings, notes)))
    }

    /// Checks the number and the sizes of the arguments, where the check of types will not.
    fn check_sizes(&self) -> Result<()> {
        let (name, parameters) = (self.signature.name(), self.signature.parameters());
        let (wanted, given) = (parameters.len(), self.known.len());
        if given != wanted && !self.checks_types {
            let plural = if wanted == 1 { "" } else { "s" };
            let all = Vec::from_iter((0..wanted).map(|index| self.signature.declaration(index)));
            let problem = format!(
                "`{name}` takes {wanted} argument{plural} and was given {given}; give one for each \
                 of ({})",
                all.join(", ")
            );
            return Err(Error::DryRun { problem });
        }
        for (index, (size, parameter)) in self.launch.parameter_sizes().zip(parameters).enumerate()
        {
            // An empty C++ struct takes a byte.
            let fits = size.max(1) == parameter.size().clamp(1, MAX_PARAMETER);
            if !fits && !matches!(self.known[index], Known::TypeAndValue(_)) {
                let (number, wanted, given) = (index + 1, Bytes(parameter.size()), Bytes(size));
                let problem = format!(
                    "argument {number} of `{name}` takes {wanted} and was given {given}; \
                     pass a value for `{}`",
                    self.signature.declaration(index)
                );
                return Err(Error::DryRun { problem });
            }
        }
        Ok(())
    }
}

struct NoDriver;

impl Memory for NoDriver {
    fn locate(&self, _: u64) -> Location {
        Location::CannotTell
    }
}
