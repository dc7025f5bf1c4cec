//! Random types, each spelled in Rust and, without the help of our header, in C++.

use fastrand::Rng;

/// The Rust name, the C++ name, and a type of the same size and another kind.
const LEAVES: [(&str, &str, Option<usize>); 14] = [
    ("i32", "int", Some(1)),
    ("f32", "float", Some(0)),
    ("u64", "unsigned long long", Some(3)),
    ("f64", "double", Some(2)),
    ("Int2", "int2", Some(5)),
    ("Float2", "float2", Some(4)),
    ("UInt4", "uint4", Some(7)),
    ("Float4", "float4", Some(6)),
    ("DevicePointer<f32>", "float*", Some(9)),
    ("DevicePointer<i64>", "long long*", Some(8)),
    ("Float3", "float3", None),
    ("u8", "unsigned char", None),
    ("i16", "short", None),
    ("bool", "bool", None),
];

#[derive(Clone, Copy)]
enum Base {
    Leaf(usize),
    /// An earlier description, by value.
    Earlier(usize),
}

#[derive(Clone)]
struct Field {
    name: usize,
    base: Base,
    len: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Struct,
    Packed,
    Union,
    /// One variant for each field.
    Sum,
}

#[derive(Clone)]
pub struct Description {
    form: Form,
    align: usize,
    fields: Vec<Field>,
    /// At least its size, to keep it within a kernel's parameters.
    weight: usize,
}

impl Description {
    pub fn random(random: &mut Rng, earlier: &[Self]) -> Self {
        let form = [Form::Packed, Form::Union, Form::Sum]
            .get(random.usize(..8))
            .copied()
            .unwrap_or(Form::Struct);
        let mut weight = 64;
        let fields = (0..random.usize(2..6)).map(|name| {
            let len = (random.u8(..4) == 0).then(|| random.usize(1..5));
            let index = random.usize(..=earlier.len() * 2);
            let (base, size) = match earlier.get(index).filter(|inner| inner.weight < 900) {
                // Rust does not pack what has `repr(align)`.
                _ if form == Form::Packed => {
                    (Base::Leaf([0, 1, 2, 3, 11, 12][random.usize(..6)]), 8)
                }
                Some(inner) => (Base::Earlier(index), inner.weight),
                None => (Base::Leaf(random.usize(..LEAVES.len())), 32),
            };
            weight += size * len.unwrap_or(1);
            Field { name, base, len }
        });
        let fields = fields.collect();
        let align =
            if form == Form::Struct && random.u8(..5) == 0 { 1 << random.u32(..6) } else { 1 };
        Self { form, align, fields, weight }
    }

    /// This type after one change that the verdict table calls wrong or lucky, and its name.
    pub fn changed(&self, random: &mut Rng) -> (Self, &'static str) {
        let (mut changed, at) = (self.clone(), random.usize(1..self.fields.len()));
        let field = &mut changed.fields[at];
        let other_kind = match field.base {
            Base::Leaf(leaf) => LEAVES[leaf].2,
            Base::Earlier(_) => None,
        };
        let change = match (random.u8(..4), field.base) {
            (0, _) if self.form != Form::Union => {
                changed.fields.swap(at - 1, at);
                "swapped"
            }
            (1, _) if other_kind.is_some() => {
                field.base = Base::Leaf(other_kind.unwrap_or_default());
                "retyped"
            }
            // The Rust side then lacks some of what the kernel reads.
            (2, Base::Leaf(0..4 | 12)) => {
                field.base = Base::Leaf(11);
                "resized"
            }
            (3, _) if self.form != Form::Packed && random.u8(..3) == 0 => {
                changed.align = 64;
                "realigned"
            }
            _ if self.form == Form::Packed && random.u8(..20) == 0 => {
                changed.form = Form::Struct;
                changed.align = 2;
                "realigned"
            }
            _ => return self.changed(random),
        };
        (changed, change)
    }

    pub fn rust(&self, name: &str) -> String {
        let fields = self.fields.iter().map(|field| {
            let base = field.base_name(|leaf| leaf.0);
            let ty = field.len.map_or(base.clone(), |len| format!("[{base}; {len}]"));
            if self.form == Form::Sum {
                format!("F{}({ty}),", field.name)
            } else {
                format!("f{}: {ty},", field.name)
            }
        });
        let align = self.align;
        let (repr, keyword) = match self.form {
            Form::Struct => (format!("align({align})"), "struct"),
            Form::Packed => ("packed".to_owned(), "struct"),
            Form::Union => (format!("align({align})"), "union"),
            Form::Sum => (format!("u8, align({align})"), "enum"),
        };
        format!(
            "#[derive(Clone, Copy, DeviceRepr)] #[device_repr(allow_bool, max_align = 64)] #[repr(C, {repr})]\n\
             {keyword} {name} {{ {} }}\n",
            fields.collect::<String>()
        )
    }

    pub fn cuda(&self, name: &str) -> String {
        let field = |field: &Field| {
            let len = field.len.map(|len| format!("[{len}]")).unwrap_or_default();
            format!("{} f{}{len}; ", field.base_name(|leaf| leaf.1), field.name)
        };
        let fields: String = self.fields.iter().map(field).collect();
        let tags: String = self.fields.iter().map(|field| format!("F{}, ", field.name)).collect();
        match self.form {
            Form::Struct => {
                format!("struct __attribute__((aligned({}))) {name} {{ {fields}}};\n", self.align)
            }
            Form::Packed => format!("struct __attribute__((packed)) {name} {{ {fields}}};\n"),
            Form::Union => format!("union {name} {{ {fields}}};\n"),
            Form::Sum => format!(
                "struct {name} {{ enum class Kind : unsigned char {{ {tags}}} kind; union {{ {fields}}}; }};\n"
            ),
        }
    }
}

impl Field {
    fn base_name(
        &self,
        spelling: fn(&(&'static str, &'static str, Option<usize>)) -> &'static str,
    ) -> String {
        match self.base {
            Base::Leaf(leaf) => spelling(&LEAVES[leaf]).to_owned(),
            Base::Earlier(index) => format!("T{index}"),
        }
    }
}
