//! A C++ name for each type that the kernels use.
//!
//! The name in the debug types will not do, since it lacks its scope, and an anonymous type has none.
//! So a type is named by the way to it: a kernel's parameter, what that points to, a member of that.

use std::collections::HashSet;

use crate::image::mangled::{demangle_with_casts, split_group};
use crate::image::{Signature, Signatures, names};
use crate::model::{Member, MemberName, Shape, Type};
use crate::report::Evidence;

/// The most pointers that are followed from a parameter to a type with a name.
const MOST_POINTERS: usize = 8;

/// What the paths of [`all`] use.
pub(super) const PRELUDE: &str = "
template <class T> struct Inner;
template <class T> struct Inner<T*> { typedef T type; };
template <class T> struct Inner<T&> { typedef T type; };
template <class T> struct Inner<T&&> { typedef T type; };
template <class T> struct Inner<T[]> { typedef T type; };
template <class T, decltype(sizeof(0)) N> struct Inner<T[N]> { typedef T type; };
template <class T> struct Bare { typedef T type; };
template <class T> struct Bare<const T> : Bare<T> {};
template <class T> struct Bare<volatile T> : Bare<T> {};
template <class T> struct Bare<const volatile T> : Bare<T> {};
template <class T> struct Bare<T* __restrict__> : Bare<T*> {};
template <int N, class F> struct Parameter;
template <class A, class... B> struct Parameter<0, void(A, B...)> { typedef A type; };
template <int N, class A, class... B> struct Parameter<N, void(A, B...)> : Parameter<N - 1, void(B...)> {};
template <class... A> Bare<void(A...)> kernel(void (*)(A...));
template <class T> struct Class;
template <class T> struct Class<char T::*> { typedef T type; };
";

/// How the way to a kernel's parameter begins.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    /// At the kernel. That fails for an overloaded one, and an `extern "C"` one in a namespace.
    Kernel,
    /// At the name of the parameter's type.
    TypeName,
}

/// Each type that the kernels and variables hold or point to, with the C++ for it. That calls an
/// earlier one `T` and its id.
pub(super) fn all(signatures: &Signatures, start: Start) -> Vec<(Type<'_>, String)> {
    let mut pending = Vec::new();
    for kernel in signatures.kernels() {
        let typed = (0..kernel.parameters().len()).filter(|&at| kernel.parameters()[at].is_typed());
        pending.extend(typed.filter_map(|index| parameter(kernel, index, start)));
    }
    for variable in signatures.symbols() {
        // Libraries leave many empty objects, which bindings pass over.
        if variable.evidence() == Evidence::Typed && !variable.ty().is_empty_record() {
            pending.push((variable.ty(), format!("decltype({})", name_of(&variable.symbol))));
        }
    }
    pending.reverse();
    let (mut paths, mut seen) = (Vec::new(), HashSet::new());
    while let Some((ty @ Type { id, .. }, path)) = pending.pop() {
        if !seen.insert(id) {
            continue;
        }
        paths.push((ty, path));
        if let Shape::Pointer { to: inner, .. } | Shape::Array { of: inner, .. } = ty.shape {
            pending.push((ty.get(inner), format!("Inner<T{id}>::type")));
        }
        for member in visible_members(ty) {
            let declared = ty.get(member.ty).details.bits.map_or(member.ty, |bits| bits.declared);
            pending.push((ty.get(declared), format!("decltype(T{id}::{})", member.name)));
        }
    }
    paths
}

/// The members that their names lead to, those in anonymous unions among them.
fn visible_members(ty: Type<'_>) -> Vec<&Member> {
    let (mut members, mut names) = (Vec::new(), HashSet::new());
    // A field hides a base's field of the same name, and comes after it.
    for member in ty.members().iter().rev() {
        if member.name.is_anonymous() {
            members.extend(visible_members(ty.get(member.ty)));
        } else if member.name != MemberName::Spare {
            members.push(member);
        }
    }
    members.retain(|member| names.insert(&member.name));
    members
}

/// The type of a parameter, or one that it points to, and the C++ for that.
fn parameter(kernel: &Signature, index: usize, start: Start) -> Option<(Type<'_>, String)> {
    let (symbol, ty) = (kernel.mangled_name(), kernel.type_of(index));
    if start == Start::Kernel {
        let function = format!("decltype(kernel(&{}))::type", name_of(symbol));
        return Some((ty, format!("Parameter<{index}, {function}>::type")));
    }
    // The demangler misspells the parameters of a pack, which `Dp` marks.
    if let Some(demangled) = demangle_with_casts(symbol).filter(|_| !symbol.contains("Dp")) {
        let (_, list) = split_group(&demangled, '(', ')')?;
        return Some((ty, format!("Parameter<{index}, void({})>::type", in_source(list))));
    }
    let pointees = std::iter::successors(Some(ty), |outer| Some(outer.pointee()?.0));
    let ty = pointees.take(MOST_POINTERS).last()?;
    let scope: String = ty.details.scope.iter().map(|name| format!("{name}::")).collect();
    // Before `::`, the name cannot mean a function that hides the type.
    let path = format!("Class<char ::{}::*>::type", in_source(&format!("{scope}{}", ty.name)));
    (ty.is_composite() && !ty.name.is_empty()).then_some((ty, path))
}

/// The C++ for the kernel or variable `symbol`.
fn name_of(symbol: &str) -> String {
    let demangled = demangle_with_casts(symbol).unwrap_or_else(|| symbol.to_owned());
    format!("::{}", in_source(names::without_parameters(&demangled)))
}

/// `demangled` as source. What no source can name, such as a lambda, becomes an unknown name, since
/// its braces and quotes would upset the questions after it.
fn in_source(demangled: &str) -> String {
    let text = demangled.replace("(anonymous namespace)::", "");
    if text.contains(['{', '\'', '"', '#']) { "unnameable".to_owned() } else { text }
}
