//! What one kernel expects.

use std::fmt;
use std::sync::{Arc, OnceLock};

use device_repr_core::__private::Outline;

use super::architecture::Architecture;
use super::ptx::{Class, Declared, LaunchBounds};
use super::typed::Named;
use super::{mangled, names};
use crate::model::{Bytes, Constness, Id, Language, Scalar, Shape, Type, Types};
use crate::report::Evidence;

/// The parameters and launch bounds of one kernel. `Display` draws them with their layouts.
#[derive(Clone, Debug)]
pub struct Signature {
    pub(super) symbol: String,
    pub(super) parameters: Vec<Parameter>,
    /// `None` where they are not known. The driver does not give them.
    pub(super) bounds: Option<LaunchBounds>,
    /// The entries that have the kernel, where all of a binary was read.
    pub(super) built_for: Vec<Architecture>,
    /// How two of those entries differ in its parameters.
    pub(crate) disagreement: Option<String>,
    pub(super) types: Arc<Types>,
    /// The evidence before the name is demangled.
    pub(super) basis: Evidence,
    /// Why the file's types are of no use here.
    pub(crate) why_untyped: Option<Arc<str>>,
    pub(super) inferred: OnceLock<Inferred>,
}

/// One parameter of a [`Signature`].
#[derive(Clone, Debug)]
pub struct Parameter {
    pub(crate) declared: Declared,
    pub(super) named: Option<Named>,
}

/// What the name and the declarations imply. Demangling waits until a kernel is used.
#[derive(Clone, Debug)]
pub(super) struct Inferred {
    demangled: Option<String>,
    is_mangled: bool,
    types: Types,
    parameters: Vec<Id>,
}

impl Parameter {
    /// The name in the source, where there are debug types.
    pub fn name(&self) -> Option<&str> {
        self.named.as_ref().map(|named| named.name.as_str()).filter(|name| !name.is_empty())
    }

    /// The size in bytes.
    pub fn size(&self) -> usize {
        self.declared.size
    }

    /// The alignment in bytes. A cubin without types does not tell.
    pub fn align(&self) -> Option<usize> {
        self.declared.align
    }

    pub(crate) fn is_typed(&self) -> bool {
        self.named.is_some()
    }
}

impl Signature {
    /// A kernel of a binary, from the sizes that the driver gives, if it gives any.
    pub(crate) fn from_sizes(symbol: &str, sizes: Option<Vec<usize>>) -> Self {
        let parameter = |size| Parameter { declared: Declared::of_size(size), named: None };
        Self {
            symbol: symbol.to_owned(),
            basis: sizes.as_ref().map_or(Evidence::None, |_| Evidence::Sizes),
            parameters: sizes.into_iter().flatten().map(parameter).collect(),
            bounds: None,
            built_for: Vec::new(),
            disagreement: None,
            types: Arc::new(Types::new()),
            why_untyped: None,
            inferred: OnceLock::new(),
        }
    }

    /// The name in the source, with namespaces and template arguments.
    pub fn name(&self) -> &str {
        self.inferred().demangled.as_deref().map_or(&self.symbol, names::without_parameters)
    }

    pub(crate) fn enumerated(&self) -> Option<super::instance::Enumerated> {
        super::instance::Enumerated::of(&self.symbol, &self.types)
    }

    /// The name in the PTX, which is mangled unless the kernel is `extern "C"`.
    pub fn mangled_name(&self) -> &str {
        &self.symbol
    }

    /// The parameters, in order.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// The type of the parameter at `index` as C++ spells it, such as `const float*`, or `None` if
    /// there is no such parameter. From plain PTX it is the PTX's type, such as `.u64`.
    pub fn parameter_type(&self, index: usize) -> Option<String> {
        (index < self.parameters.len()).then(|| self.type_of(index).to_string())
    }

    /// The launch bounds.
    pub fn bounds(&self) -> LaunchBounds {
        self.bounds.unwrap_or_default()
    }

    /// Whether [`bounds`](Self::bounds) are known. Of a binary that we cannot read, they are not.
    pub(crate) fn shows_bounds(&self) -> bool {
        self.bounds.is_some()
    }

    /// The same kernel, where its bounds are not known to be those of the code that runs.
    pub(crate) fn without_bounds(&self) -> Self {
        Self { bounds: None, ..self.clone() }
    }

    pub(crate) fn parameter_sizes(&self) -> Vec<usize> {
        self.parameters.iter().map(Parameter::size).collect()
    }

    /// The architectures that have the kernel, as a list for people.
    pub(crate) fn built_for(&self) -> String {
        self.built_for.iter().map(Architecture::to_string).collect::<Vec<_>>().join(", ")
    }

    /// The best evidence that there is of the parameters.
    pub fn evidence(&self) -> Evidence {
        match self.basis {
            Evidence::Sizes | Evidence::Plain if self.inferred().is_mangled => Evidence::Mangled,
            basis => basis,
        }
    }

    /// The type of parameter `index`, from the best evidence for it.
    pub(crate) fn type_of(&self, index: usize) -> Type<'_> {
        match &self.parameters[index].named {
            Some(named) => self.types.get(named.ty),
            None => self.inferred().types.get(self.inferred().parameters[index]),
        }
    }

    /// The parameter at `index` as C++ declares it, such as `const float* x`.
    pub(crate) fn declaration(&self, index: usize) -> String {
        Language::Cuda.declare(self.parameters[index].name().unwrap_or(""), self.type_of(index))
    }

    fn inferred(&self) -> &Inferred {
        self.inferred.get_or_init(|| self.infer())
    }

    fn infer(&self) -> Inferred {
        let (mut types, demangled) = (Types::new(), mangled::demangle(&self.symbol));
        let in_name = demangled
            .as_ref()
            .and_then(|demangled| mangled::parameters(&self.symbol, demangled, &mut types))
            .filter(|in_name| self.agrees_with(in_name, &types));

        let mut parameters = Vec::new();
        for (index, parameter) in self.parameters.iter().enumerate() {
            let spelled = in_name.as_ref().map(|in_name| types.get(in_name[index]));
            // Of a struct or an enum, a mangled name gives only the name.
            let name = spelled.map(|ty| ty.name.clone());
            let known = spelled.filter(|ty| ty.shape != Shape::Unknown).map(|ty| ty.id);
            parameters.push(known.unwrap_or_else(|| plain(&mut types, parameter.declared, name)));
        }
        Inferred { parameters, is_mangled: in_name.is_some(), demangled, types }
    }

    /// Whether the types that the mangled name spells out fit the declared parameters.
    fn agrees_with(&self, in_name: &[Id], types: &Types) -> bool {
        let fits = |(parameter, &id): (&Parameter, &Id)| {
            types.get(id).shape == Shape::Unknown || parameter.declared.fits(types.get(id))
        };
        in_name.len() == self.parameters.len() && self.parameters.iter().zip(in_name).all(fits)
    }
}

/// Adds the little that a declaration says to `types`.
pub(super) fn plain(types: &mut Types, declared: Declared, name: Option<String>) -> Id {
    let shape = match declared.class {
        Class::Integer => Shape::Scalar(Scalar::Integer),
        Class::Float => Shape::Scalar(Scalar::Float),
        Class::BFloat => Shape::Scalar(Scalar::BFloat),
        Class::Pointer { .. } => Shape::Pointer { to: Types::VOID, constness: Constness::Unknown },
        Class::Bits | Class::Aggregate => Shape::Bytes,
    };
    types.push(name.unwrap_or_else(|| declared.to_string()), declared.size, shape)
}

/// One parameter or variable, and below it the layout of its type or of its pointee.
pub(super) fn draw(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    ty: Type<'_>,
    declared: Declared,
) -> fmt::Result {
    write!(f, "{}, {}", Language::Cuda.declare(name, ty), Bytes(declared.size))?;
    if let Some(align) = declared.align {
        write!(f, ", align {align}")?;
    }
    ty.pointee().map_or(ty, |(pointee, _)| pointee).draw(0, &mut Outline::new(f, "    "))
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel {}\n  evidence: {}", self.name(), self.evidence())?;
        if !self.built_for.is_empty() {
            write!(f, "\n  built for: {}", self.built_for())?;
        }
        if let Some(why_untyped) = &self.why_untyped {
            write!(f, "\n  note: {why_untyped}")?;
        }
        if let Some(disagreement) = &self.disagreement {
            write!(
                f,
                "\n  note: the architectures disagree, and the first is shown: {disagreement}"
            )?;
        }
        let LaunchBounds { max_block, required_block, cluster, .. } = self.bounds();
        for (label, bound) in
            [("largest block", max_block), ("block", required_block), ("cluster", cluster)]
        {
            if let Some([x, y, z]) = bound {
                write!(f, "\n  {label}: ({x}, {y}, {z})")?;
            }
        }
        for (index, parameter) in self.parameters.iter().enumerate() {
            write!(f, "\n  {}. ", index + 1)?;
            draw(f, parameter.name().unwrap_or(""), self.type_of(index), parameter.declared)?;
        }
        Ok(())
    }
}
