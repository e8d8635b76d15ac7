//! What the classes of JDK 8 to 25 are for, and where their collections keep their contents.

use crate::Histogram;
use crate::histogram::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Plain,
    Array,
    String,
    /// A string that may have room to spare.
    Builder,
    Boxed,
    Enum,
    /// It only carries a value for somebody else.
    Carrier,
    Collection(Collection),
    /// An entry or a node inside a collection.
    Part,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Collection {
    pub storage: Storage,
    /// The field that counts its elements.
    pub size: Option<&'static str>,
}

type Name = &'static str;

/// The names are those of fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    /// An array that is filled from its start.
    List(Name),
    /// An array that is filled from the index in the second field, round its end.
    Ring(Name, Name),
    /// An array with gaps.
    Scattered(Name),
    /// The array `table`, in which keys and values take turns.
    Pairs,
    /// The array `table` of chains of entries.
    Buckets,
    /// Entries or nodes, from the one that these fields lead to, by way of the last.
    Chain(&'static [Name], Name),
    /// A search tree of entries, from `root`.
    Tree,
    Elements(&'static [Name]),
    /// One key and its value.
    Pair(Name, Name),
    EnumMap,
    EnumSet,
    /// The keys of another collection.
    Keys(Name),
    /// The contents of another collection.
    Same(Name),
}

const fn counted(storage: Storage, size: Name) -> Role {
    Role::Collection(Collection { storage, size: Some(size) })
}

const fn uncounted(storage: Storage) -> Role {
    Role::Collection(Collection { storage, size: None })
}

/// `Properties` has been a wrapper since JDK 9, and is this before.
pub(crate) const HASHTABLE: Collection = Collection { storage: Storage::Buckets, size: Some("count") };

/// By kind. A subclass has the role of its nearest superclass that has one.
pub(crate) fn roles(histogram: &Histogram, superclasses: &[Option<Kind>]) -> Vec<Role> {
    /// A damaged dump can have a loop.
    const DEEPEST: usize = 64;
    let own: Vec<_> =
        (0..histogram.kind_count()).map(|kind| own_role(histogram.name(kind as Kind))).collect();
    let role = |kind: usize| {
        let chain = std::iter::successors(Some(kind), |&kind| Some(superclasses[kind]? as usize));
        chain.take(DEEPEST).find_map(|kind| own[kind]).unwrap_or(Role::Plain)
    };
    (0..own.len()).map(role).collect()
}

fn own_role(class: &str) -> Option<Role> {
    if class.ends_with("[]") {
        return Some(Role::Array);
    }
    if let Some(class) = class.strip_prefix("java.util.concurrent.") {
        return concurrent_role(class);
    }
    if let Some(class) = class.strip_prefix("java.util.") {
        return util_role(class);
    }
    Some(match class.strip_prefix("java.")? {
        "lang.String" => Role::String,
        "lang.AbstractStringBuilder" => Role::Builder,
        "lang.Boolean" | "lang.Character" | "lang.Byte" | "lang.Short" | "lang.Integer" | "lang.Long"
        | "lang.Float" | "lang.Double" => Role::Boxed,
        "lang.Enum" => Role::Enum,
        "lang.ThreadLocal$ThreadLocalMap" => counted(Storage::Buckets, "size"),
        "lang.ThreadLocal$ThreadLocalMap$Entry" => Role::Part,
        "nio.Buffer" | "io.ByteArrayOutputStream" | "math.BigInteger" | "math.BigDecimal" => Role::Carrier,
        _ => return None,
    })
}

fn util_role(class: &str) -> Option<Role> {
    use Storage::{
        Buckets, Chain, Elements, EnumMap, EnumSet, Keys, List, Pair, Pairs, Ring, Same, Scattered, Tree,
    };
    Some(match class {
        "ArrayList" => counted(List("elementData"), "size"),
        "Vector" => counted(List("elementData"), "elementCount"),
        "PriorityQueue" => counted(List("queue"), "size"),
        "Arrays$ArrayList" => uncounted(List("a")),
        "ImmutableCollections$ListN" => uncounted(List("elements")),
        "ArrayDeque" => uncounted(Ring("elements", "head")),
        "ImmutableCollections$SetN" => uncounted(Scattered("elements")),
        "IdentityHashMap" => counted(Pairs, "size"),
        "ImmutableCollections$MapN" => uncounted(Pairs),
        "HashMap" | "WeakHashMap" => counted(Buckets, "size"),
        "Hashtable" => Role::Collection(HASHTABLE),
        "LinkedHashMap" => counted(Chain(&["head"], "after"), "size"),
        "LinkedList" => counted(Chain(&["first"], "next"), "size"),
        "TreeMap" => counted(Tree, "size"),
        "EnumMap" => counted(EnumMap, "size"),
        "RegularEnumSet" | "JumboEnumSet" => uncounted(EnumSet),
        "ImmutableCollections$List12" | "ImmutableCollections$Set12" => uncounted(Elements(&["e0", "e1"])),
        "Collections$SingletonList" | "Collections$SingletonSet" => uncounted(Elements(&["element"])),
        "Collections$EmptyList" | "Collections$EmptySet" | "Collections$EmptyMap" => uncounted(Elements(&[])),
        "ImmutableCollections$Map1" => uncounted(Pair("k0", "v0")),
        "Collections$SingletonMap" => uncounted(Pair("k", "v")),
        "HashSet" => uncounted(Keys("map")),
        "TreeSet" | "Collections$SetFromMap" => uncounted(Keys("m")),
        "Properties" => uncounted(Same("map")),
        "Collections$UnmodifiableCollection"
        | "Collections$SynchronizedCollection"
        | "Collections$CheckedCollection" => uncounted(Same("c")),
        "Collections$UnmodifiableMap" | "Collections$SynchronizedMap" | "Collections$CheckedMap" => {
            uncounted(Same("m"))
        }
        "HashMap$Node" | "HashMap$Entry" | "Hashtable$Entry" | "WeakHashMap$Entry" | "TreeMap$Entry"
        | "LinkedList$Node" => Role::Part,
        "Optional" | "BitSet" => Role::Carrier,
        _ => return None,
    })
}

fn concurrent_role(class: &str) -> Option<Role> {
    use Storage::{Buckets, Chain, Keys, List, Ring, Same};
    Some(match class {
        "ConcurrentHashMap" => counted(Buckets, "baseCount"),
        "ConcurrentHashMap$KeySetView" => uncounted(Keys("map")),
        "ConcurrentSkipListMap" => uncounted(Chain(&["head", "node"], "next")),
        "ConcurrentSkipListSet" => uncounted(Keys("m")),
        "CopyOnWriteArrayList" => uncounted(List("array")),
        "CopyOnWriteArraySet" => uncounted(Same("al")),
        "PriorityBlockingQueue" | "ScheduledThreadPoolExecutor$DelayedWorkQueue" => {
            counted(List("queue"), "size")
        }
        "DelayQueue" => uncounted(Same("q")),
        "ArrayBlockingQueue" => uncounted(Ring("items", "takeIndex")),
        "ConcurrentLinkedQueue" | "ConcurrentLinkedDeque" | "LinkedBlockingQueue" => {
            uncounted(Chain(&["head"], "next"))
        }
        "LinkedBlockingDeque" => counted(Chain(&["first"], "next"), "count"),
        "ConcurrentHashMap$Node"
        | "ConcurrentSkipListMap$Node"
        | "ConcurrentSkipListMap$Index"
        | "ConcurrentLinkedQueue$Node"
        | "ConcurrentLinkedDeque$Node"
        | "LinkedBlockingQueue$Node"
        | "LinkedBlockingDeque$Node" => Role::Part,
        "atomic.AtomicReference" | "atomic.AtomicReferenceArray" => Role::Carrier,
        _ => return None,
    })
}

impl Storage {
    /// The field with the array that holds its elements or entries.
    pub fn array(self) -> Option<Name> {
        match self {
            Self::List(array) | Self::Ring(array, _) | Self::Scattered(array) => Some(array),
            Self::Pairs | Self::Buckets | Self::Chain(_, "after") => Some("table"),
            Self::EnumMap => Some("vals"),
            _ => None,
        }
    }

    pub fn is_hashed(self) -> bool {
        matches!(self, Self::Buckets | Self::Chain(_, "after"))
    }
}
