//! The types of a recording, which it describes in its metadata. Names and fields are the JDK's, by which
//! readers know them.

use hprofrs_model::Set;

use super::encoding::{Bytes, METADATA_RECORD};

/// Each is its own id in the file, where the lowest ids are the records'.
#[derive(Clone, Copy)]
pub enum Type {
    Boolean = 10,
    Int,
    Long,
    String,
    Thread,
    Class,
    ClassLoader,
    Symbol,
    Method,
    FrameKind,
    StackFrame,
    StackTrace,
    ThreadState,
    Label,
    Category,
    Unit,
    Timestamp,
    Timespan,
    DataAmount,
    MemoryAddress,
    ExecutionSample,
    AllocationSample,
    MonitorEnter,
    Gap,
    JvmInformation,
    ObjectCount,
    ObjectCountAfterGc,
    MonitorWait,
    ThreadPark,
    ThreadSleep,
    SocketRead,
    SocketWrite,
    FileRead,
    FileWrite,
    Shutdown,
    Setting,
}

#[derive(Clone, Copy)]
enum Shape {
    Inline,
    /// The key of an entry among the constants.
    Pooled,
    Array,
    /// A long with a unit: its annotation and that annotation's value.
    Measured(Type, &'static str),
    Address,
}

#[derive(Clone, Copy)]
enum Kind {
    Value,
    /// Stands for its only field.
    Simple,
    Annotation,
    /// An annotation that gives a number its unit.
    Unit,
    /// With its label.
    Event(&'static str),
}

/// Name, label, type and shape.
type Field = (&'static str, &'static str, Type, Shape);

use Shape::{Address, Array, Inline, Measured, Pooled};

const START_TIME: Field = ("startTime", "Start Time", Type::Long, Measured(Type::Timestamp, "TICKS"));
const EVENT_THREAD: Field = ("eventThread", "Event Thread", Type::Thread, Pooled);
const STACK_TRACE: Field = ("stackTrace", "Stack Trace", Type::StackTrace, Pooled);
const DURATION: Field = ("duration", "Duration", Type::Long, Measured(Type::Timespan, "TICKS"));
const OBJECT_CLASS: Field = ("objectClass", "Object Class", Type::Class, Pooled);
const WAIT: &[Field] = &[START_TIME, DURATION, EVENT_THREAD, STACK_TRACE];
const OBJECT_COUNT: &[Field] = &[
    START_TIME,
    ("gcId", "GC Identifier", Type::Int, Inline),
    OBJECT_CLASS,
    ("count", "Count", Type::Long, Inline),
    ("totalSize", "Total Size", Type::Long, Measured(Type::DataAmount, "BYTES")),
];
const TEXT_VALUE: &[Field] = &[("value", "", Type::String, Inline)];

#[rustfmt::skip]
const TYPES: &[(Type, &str, Kind, &[Field])] = &[
    (Type::Boolean, "boolean", Kind::Value, &[]),
    (Type::Int, "int", Kind::Value, &[]),
    (Type::Long, "long", Kind::Value, &[]),
    (Type::String, "java.lang.String", Kind::Value, &[]),
    (Type::Thread, "java.lang.Thread", Kind::Value, &[
        ("osName", "OS Thread Name", Type::String, Inline),
        ("osThreadId", "OS Thread Id", Type::Long, Inline),
        ("javaName", "Java Thread Name", Type::String, Inline),
        ("javaThreadId", "Java Thread Id", Type::Long, Inline),
    ]),
    (Type::Class, "java.lang.Class", Kind::Value, &[
        ("classLoader", "Class Loader", Type::ClassLoader, Pooled),
        ("name", "Name", Type::Symbol, Pooled),
        ("modifiers", "Access Modifiers", Type::Int, Inline),
    ]),
    (Type::ClassLoader, "jdk.types.ClassLoader", Kind::Value, &[
        ("type", "Type", Type::Class, Pooled),
        ("name", "Name", Type::Symbol, Pooled),
    ]),
    (Type::Symbol, "jdk.types.Symbol", Kind::Simple, &[("string", "String", Type::String, Inline)]),
    (Type::Method, "jdk.types.Method", Kind::Value, &[
        ("type", "Type", Type::Class, Pooled),
        ("name", "Name", Type::Symbol, Pooled),
        ("descriptor", "Descriptor", Type::Symbol, Pooled),
        ("modifiers", "Access Modifiers", Type::Int, Inline),
        ("hidden", "Hidden", Type::Boolean, Inline),
    ]),
    (Type::FrameKind, "jdk.types.FrameType", Kind::Simple, &[("description", "Description", Type::String, Inline)]),
    (Type::StackFrame, "jdk.types.StackFrame", Kind::Value, &[
        ("method", "Java Method", Type::Method, Pooled),
        ("lineNumber", "Line Number", Type::Int, Inline),
        ("bytecodeIndex", "Bytecode Index", Type::Int, Inline),
        ("type", "Frame Type", Type::FrameKind, Pooled),
    ]),
    (Type::StackTrace, "jdk.types.StackTrace", Kind::Value, &[
        ("truncated", "Truncated", Type::Boolean, Inline),
        ("frames", "Stack Frames", Type::StackFrame, Array),
    ]),
    (Type::ThreadState, "jdk.types.ThreadState", Kind::Simple, &[("name", "Name", Type::String, Inline)]),
    (Type::Label, "jdk.jfr.Label", Kind::Annotation, TEXT_VALUE),
    (Type::Category, "jdk.jfr.Category", Kind::Annotation, &[("value", "", Type::String, Array)]),
    (Type::Unit, "jdk.jfr.ContentType", Kind::Annotation, &[]),
    (Type::Timestamp, "jdk.jfr.Timestamp", Kind::Unit, TEXT_VALUE),
    (Type::Timespan, "jdk.jfr.Timespan", Kind::Unit, TEXT_VALUE),
    (Type::DataAmount, "jdk.jfr.DataAmount", Kind::Unit, TEXT_VALUE),
    (Type::MemoryAddress, "jdk.jfr.MemoryAddress", Kind::Unit, &[]),
    (Type::ExecutionSample, "jdk.ExecutionSample", Kind::Event("Method Profiling Sample"), &[
        START_TIME,
        ("sampledThread", "Thread", Type::Thread, Pooled),
        STACK_TRACE,
        ("state", "Thread State", Type::ThreadState, Pooled),
    ]),
    (Type::AllocationSample, "jdk.ObjectAllocationSample", Kind::Event("Object Allocation Sample"), &[
        START_TIME,
        EVENT_THREAD,
        STACK_TRACE,
        OBJECT_CLASS,
        ("weight", "Sample Weight", Type::Long, Measured(Type::DataAmount, "BYTES")),
    ]),
    (Type::MonitorEnter, "jdk.JavaMonitorEnter", Kind::Event("Java Monitor Blocked"), &[
        START_TIME,
        DURATION,
        EVENT_THREAD,
        STACK_TRACE,
        ("monitorClass", "Monitor Class", Type::Class, Pooled),
        ("previousOwner", "Previous Monitor Owner", Type::Thread, Pooled),
        ("address", "Monitor Address", Type::Long, Address),
    ]),
    (Type::Gap, "hprofrs.Gap", Kind::Event("Nothing Recorded From Here"), &[START_TIME, EVENT_THREAD, STACK_TRACE]),
    (Type::JvmInformation, "jdk.JVMInformation", Kind::Event("JVM Information"), &[
        START_TIME,
        ("jvmName", "JVM Name", Type::String, Inline),
        ("jvmVersion", "JVM Version", Type::String, Inline),
        ("jvmArguments", "JVM Command Line Arguments", Type::String, Inline),
        ("jvmFlags", "JVM Settings File Arguments", Type::String, Inline),
        ("javaArguments", "Java Application Arguments", Type::String, Inline),
        ("jvmStartTime", "JVM Start Time", Type::Long, Measured(Type::Timestamp, "MILLISECONDS_SINCE_EPOCH")),
        ("pid", "Process Identifier", Type::Long, Inline),
    ]),
    (Type::Setting, "jdk.ActiveSetting", Kind::Event("Recording Setting"), &[
        START_TIME,
        ("id", "Event Id", Type::Long, Inline),
        ("name", "Setting Name", Type::String, Inline),
        ("value", "Setting Value", Type::String, Inline),
    ]),
    (Type::ObjectCount, "jdk.ObjectCount", Kind::Event("Object Count"), OBJECT_COUNT),
    // None of these is written, but `jfr view` refuses a view unless every type that it names is described.
    (Type::ObjectCountAfterGc, "jdk.ObjectCountAfterGC", Kind::Event("Object Count after GC"), OBJECT_COUNT),
    (Type::MonitorWait, "jdk.JavaMonitorWait", Kind::Event("Java Monitor Wait"), WAIT),
    (Type::ThreadPark, "jdk.ThreadPark", Kind::Event("Java Thread Park"), WAIT),
    (Type::ThreadSleep, "jdk.ThreadSleep", Kind::Event("Java Thread Sleep"), WAIT),
    (Type::SocketRead, "jdk.SocketRead", Kind::Event("Socket Read"), WAIT),
    (Type::SocketWrite, "jdk.SocketWrite", Kind::Event("Socket Write"), WAIT),
    (Type::FileRead, "jdk.FileRead", Kind::Event("File Read"), WAIT),
    (Type::FileWrite, "jdk.FileWrite", Kind::Event("File Write"), WAIT),
    (Type::Shutdown, "jdk.Shutdown", Kind::Event("JVM Shutdown"), &[START_TIME, ("reason", "Reason", Type::String, Inline)]),
];

/// Metadata is a tree like XML's, whose strings are numbered.
struct Element {
    name: &'static str,
    attributes: Vec<(&'static str, String)>,
    children: Vec<Element>,
}

impl Element {
    fn new(name: &'static str) -> Self {
        Self { name, attributes: Vec::new(), children: Vec::new() }
    }

    fn annotation(class: Type) -> Self {
        Self::new("annotation").with("class", class as u64)
    }

    fn with(mut self, key: &'static str, value: impl ToString) -> Self {
        self.attributes.push((key, value.to_string()));
        self
    }

    fn holding(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children);
        self
    }

    fn encode<'a>(&'a self, strings: &mut Set<&'a str>, out: &mut Bytes) {
        let mut number = |text| strings.insert_full(text).0 as u64;
        out.number(number(self.name)).number(self.attributes.len() as u64);
        for (key, value) in &self.attributes {
            out.number(number(key)).number(number(value));
        }
        out.number(self.children.len() as u64);
        self.children.iter().for_each(|child| child.encode(strings, out));
    }
}

fn field(&(name, label, class, shape): &Field) -> Element {
    let label = (!label.is_empty()).then(|| Element::annotation(Type::Label).with("value", label));
    let field = Element::new("field").with("name", name).with("class", class as u64).holding(label);
    match shape {
        Inline => field,
        Pooled => field.with("constantPool", true),
        Array => field.with("dimension", 1),
        Address => field.holding([Element::annotation(Type::MemoryAddress)]),
        Measured(kind, unit) => field.holding([Element::annotation(kind).with("value", unit)]),
    }
}

fn class(&(id, name, kind, fields): &(Type, &str, Kind, &[Field])) -> Element {
    let class =
        Element::new("class").with("name", name).with("id", id as u64).holding(fields.iter().map(field));
    let annotation = |class: Element| class.with("superType", "java.lang.annotation.Annotation");
    match kind {
        Kind::Value => class,
        Kind::Simple => class.with("simpleType", true),
        Kind::Annotation => annotation(class),
        Kind::Unit => annotation(class).holding([Element::annotation(Type::Unit)]),
        Kind::Event(label) => class.with("superType", "jdk.jfr.Event").holding([
            Element::annotation(Type::Label).with("value", label),
            Element::annotation(Type::Category).with("value-0", "Java Application"),
        ]),
    }
}

pub fn metadata() -> Bytes {
    let root = Element::new("root").holding([
        Element::new("metadata").holding(TYPES.iter().map(class)),
        Element::new("region").with("locale", "en_US").with("gmtOffset", 0),
    ]);
    let (mut strings, mut tree) = (Set::default(), Bytes::default());
    root.encode(&mut strings, &mut tree);

    let (start, duration, id) = (0, 0, 1);
    let mut body = Bytes::default();
    body.numbers(&[METADATA_RECORD, start, duration, id, strings.len() as u64]);
    strings.iter().fold(&mut body, |body, text| body.string(text)).0.extend(tree.0);
    body
}
