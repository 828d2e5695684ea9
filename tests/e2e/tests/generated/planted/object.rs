//! The arrays that a generated function works on.

use super::writer::Writer;

#[derive(Clone, Copy)]
pub struct Element {
    pub name: &'static str,
    /// What can follow `a[i]`, to make a number.
    pub fields: &'static [&'static str],
}

const ELEMENTS: [Element; 5] = [
    Element { name: "unsigned char", fields: &[""] },
    Element { name: "unsigned short", fields: &[""] },
    Element { name: "unsigned", fields: &[""] },
    Element { name: "unsigned long", fields: &[""] },
    Element { name: "struct triple", fields: &[".first", ".second", ".third"] },
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Heap,
    Local,
    VariableLength,
    Global,
}

impl Storage {
    pub const USUAL: [Storage; 6] = {
        use Storage::*;
        [Heap, Heap, Heap, Local, VariableLength, Global]
    };

    pub fn overflow(self) -> &'static str {
        match self {
            Storage::Heap => "heap-buffer-overflow",
            Storage::Local | Storage::VariableLength => "stack-buffer-overflow",
            Storage::Global => "global-buffer-overflow",
        }
    }
}

#[derive(Clone)]
pub struct Object {
    pub name: String,
    pub element: Element,
    pub length: i64,
    pub storage: Storage,
}

impl Object {
    pub const SHORTEST: i64 = 8;

    /// The lengths lie on both sides of what one shadow byte clears, and of what repays a loop's test.
    pub fn random(writer: &mut Writer, storage: Storage) -> Object {
        let longest = writer.pick(&[20, 70, 300, 3000]);
        let length = writer.rng.i64(Object::SHORTEST..longest);
        Object { name: writer.fresh("a"), element: writer.pick(&ELEMENTS), length, storage }
    }

    pub fn size(&self) -> String {
        format!("{} * sizeof({})", self.length, self.element.name)
    }

    pub fn declare(&self, writer: &mut Writer) {
        let (name, element, length) = (&self.name, self.element.name, self.length);
        let start = match self.storage {
            Storage::Heap => {
                let count = writer.number(length);
                let call = writer.pick(&["malloc(@ * ", "calloc(@, ", "realloc(0, @ * "]);
                format!("{}sizeof({element}))", call.replace('@', &count))
            }
            Storage::Local | Storage::VariableLength => {
                let count = match self.storage {
                    Storage::Local => length.to_string(),
                    _ => format!("opaque({length})"),
                };
                writer.line(format!("{element} {name}_array[{count}];"));
                format!("{name}_array")
            }
            Storage::Global => {
                let (global, linkage) =
                    (writer.fresh_global("array"), writer.pick(&["", "static "]));
                writer.helpers += &format!("{linkage}{element} {global}[{length}];\n");
                global
            }
        };
        let start = if writer.one_in(3) { format!("hide({start})") } else { start };
        writer.line(format!("{element} *{name} = {start};"));
        let fill = writer.pick(&["fill(@, ", "memset(@, salt, "]).replace('@', name);
        writer.line(format!("{fill}{});", self.size()));
    }

    /// Makes every write count, so that the optimizer keeps it.
    pub fn digest(&self, writer: &mut Writer) {
        writer.line(format!("sum += digest({}, {});", self.name, self.size()));
    }
}
