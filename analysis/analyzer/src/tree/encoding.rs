//! Trees as bytes. What a tree shares through an `Rc` is written once, and is shared again when it
//! is read, if the field has `#[serde(with = "shared")]`.

use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

// Serde passes no state down, so the tables belong to the thread. Both sides number a value once
// it is complete, which is after the values inside it.
thread_local! {
    static WRITTEN: RefCell<FxHashMap<*const (), usize>> = RefCell::default();
    static READ: RefCell<Vec<Box<dyn Any>>> = RefCell::default();
}

pub fn encode(tree: &impl Serialize) -> postcard::Result<Vec<u8>> {
    WRITTEN.take();
    postcard::to_stdvec(tree)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> postcard::Result<T> {
    READ.take();
    postcard::from_bytes(bytes)
}

#[derive(Serialize, Deserialize)]
enum Mention<T> {
    First(T),
    Again(usize),
}

/// An `Rc`, or a container of them.
pub trait Shared: Sized {
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error>;
    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error>;
}

impl<T: ?Sized + 'static> Shared for Rc<T>
where
    Rc<T>: Serialize + DeserializeOwned,
{
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let address = Rc::as_ptr(self).cast();
        if let Some(number) = WRITTEN.with_borrow(|written| written.get(&address).copied()) {
            return Mention::<()>::Again(number).serialize(serializer);
        }
        let result = Mention::First(self).serialize(serializer);
        WRITTEN.with_borrow_mut(|written| written.insert(address, written.len()));
        result
    }

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Mention::<Self>::deserialize(deserializer)? {
            Mention::First(value) => {
                READ.with_borrow_mut(|read| read.push(Box::new(value.clone())));
                Ok(value)
            }
            Mention::Again(number) => READ
                .with_borrow(|read| read.get(number)?.downcast_ref().cloned())
                .ok_or_else(|| D::Error::custom("a shared value is missing")),
        }
    }
}

/// An element of a container.
struct Element<T>(T);

impl<T: Shared> Serialize for Element<&T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.write(serializer)
    }
}

impl<'de, T: Shared> Deserialize<'de> for Element<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::read(deserializer).map(Element)
    }
}

impl<T: Shared> Shared for Option<T> {
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.as_ref().map(Element).serialize(serializer)
    }

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Option::deserialize(deserializer)?.map(|Element(value)| value))
    }
}

impl<T: Shared> Shared for Vec<T> {
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter().map(Element))
    }

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Vec::deserialize(deserializer)?.into_iter().map(|Element(value)| value).collect())
    }
}

pub mod shared {
    use super::{Deserializer, Serializer, Shared};

    pub fn serialize<S: Serializer>(value: &impl Shared, serializer: S) -> Result<S::Ok, S::Error> {
        value.write(serializer)
    }

    pub fn deserialize<'de, T: Shared, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
        T::read(from)
    }
}

#[test]
fn what_was_shared_is_written_once_and_shared_again() -> postcard::Result<()> {
    #[derive(Serialize, Deserialize)]
    struct Node(#[serde(with = "shared")] Option<Rc<str>>, #[serde(with = "shared")] Vec<Rc<Node>>);

    let name: Rc<str> = "x".repeat(100).into();
    let leaf = Rc::new(Node(Some(name.clone()), Vec::new()));
    let root = Node(None, vec![leaf.clone(), Rc::new(Node(Some(name), vec![leaf]))]);
    let bytes = encode(&root)?;
    assert!(bytes.len() < 120);
    assert_eq!(encode(&root)?, bytes);
    let Node(_, children) = decode(&bytes)?;
    assert!(Rc::ptr_eq(&children[0], &children[1].1[0]));
    let [first, second] = [0, 1].map(|index| children[index].0.clone().unwrap());
    assert!(Rc::ptr_eq(&first, &second) && first.len() == 100);
    Ok(())
}
