//! Names that stay the same from one run of a program to the next.

use std::borrow::Cow;
use std::sync::LazyLock;

use hprofrs_model::{Frame, FrameId, Line, Map, Method, NameId, Set, StackId, Symbols, TraceId, names};
use regex_lite::Regex;

use crate::own_code::is_jdk_class;

/// A stack, and the class that was allocated or locked there.
pub type Path = (StackId, Option<NameId>);

/// In each, what the groups match is kept and the rest is dropped.
static CLASS_NUMBERING: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"(\$\$Lambda)\$\d+",
        // A hidden class's address, or the hash of an anonymous one before JDK 15.
        r"[./+](?:0x[0-9a-fA-F]+|\d[0-9a-fA-F]*)\b",
        r"(\$Proxy|^jdk\.proxy|^com\.sun\.proxy\.jdk\.proxy)\d+",
        r"(\.Generated\w*Accessor)\d+",
        r"(\$\$\w*CGLIB)\$\$\w+",
        r"(\$(?:ByteBuddy|HibernateProxy|MockitoMock|auxiliary))\$\w+",
        r"(\$\$EnhancerByGuice|\$\$FastClassByGuice)\$\$\w+",
        r"(\$\$anonfun(?:\$[A-Za-z_]\w*)?)\$\d+",
        // Clojure numbers all that it compiles from one counter.
        r"__\d+",
        r"(\$eval)\d+",
        // Groovy.
        r"(_closure|_lambda)\d+",
        r"^(Script)(?:_[0-9a-f]{32}|\d+)|^(script)\d{10,}",
        r"\d+(_groovyProxy)",
        // JRuby, and the stubs through which it calls C.
        r"^(org\.jruby\.gen\..*?)_?\d+$",
        r"^(rubyjit\..*)_[0-9a-fA-F]{40}\d*",
        r"(\$jnr\$ffi|\$\$impl\$)\$\d+",
        // What Spark, Flink and Drill compile with Janino. Adaptive queries number their stages as they come.
        r"(\$GeneratedIteratorForCodegenStage)\d+",
        r"^((?:Stream|Batch)Exec[A-Z]\w*)\$\d+",
        r"^(org\.apache\.drill\.exec\.test\.generated\.\w+Gen)\d+",
    ])
});

/// Compilers number these through a class, so one new lambda renames all that follow it.
static METHOD_NUMBERING: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"^(lambda\$[^$]*)(?:\$[0-9a-f]+)?\$\d+$",
        r"^(\$anonfun\$.*)\$\d+",
        r"(\$lambda)[$-]\d+",
        r"^(access)\$\d+$",
        r"^(RUBY\$(?:method|block|class|module|metaclass)\$.*)\$\d+",
        r"^(invokeOther|invokeSuper)\d+(:)",
    ])
});

/// Spark and Flink split their generated code into numbered methods.
static SPLIT_NUMBERING: LazyLock<Regex> = LazyLock::new(|| any_of(&[r"(?:_\d+)+(\$?)$", r"(_split)\d+"]));

/// An upgraded library is the same row.
static LIBRARY_VERSION: LazyLock<Regex> =
    LazyLock::new(|| any_of(&[r"-\d+(?:\.\d+)+", r"(\.so)(?:\.\d+)+$"]));

fn any_of(patterns: &[&str]) -> Regex {
    Regex::new(&patterns.join("|")).expect("the patterns are valid")
}

fn without<'a>(numbering: &Regex, name: &'a str) -> Cow<'a, str> {
    let kept = |found: &regex_lite::Captures| -> String {
        found.iter().skip(1).flatten().map(|group| group.as_str()).collect()
    };
    numbering.replace_all(name, kept)
}

/// Without the numbers that differ between runs.
pub fn stable_class(class: &str) -> String {
    let element = class.trim_end_matches("[]");
    format!("{}{}", without(&CLASS_NUMBERING, element), &class[element.len()..])
}

/// Likewise, for `a.B.run`.
pub fn stable_method(method: &str) -> String {
    let (class, name) = method.rsplit_once('.').unwrap_or(("", method));
    format!("{}.{}", stable_class(class), stable_method_name(class, name))
}

fn stable_method_name<'a>(class: &str, name: &'a str) -> Cow<'a, str> {
    const SPLIT: [&str; 3] =
        ["org.apache.spark.sql.catalyst.expressions.GeneratedClass", "StreamExec", "BatchExec"];
    if class == names::NATIVE_CLASS {
        without(&LIBRARY_VERSION, name)
    } else if SPLIT.iter().any(|start| class.starts_with(start)) {
        without(&SPLIT_NUMBERING, name)
    } else if name.contains(['$', ':']) {
        without(&METHOD_NUMBERING, name)
    } else {
        name.into()
    }
}

/// Gives the stacks and rows of all runs one set of names.
#[derive(Default)]
pub(super) struct Matcher {
    pub symbols: Symbols,
    pub rows: Set<String>,
    row_numbers: Map<RowKey, usize>,
}

#[derive(PartialEq, Eq, Hash)]
struct RowKey {
    class: Option<NameId>,
    innermost: Option<FrameId>,
    caller: Option<FrameId>,
}

impl Matcher {
    /// Gives the function that translates the traces of one run, each with the class that it allocated or locked.
    pub fn translator<'a>(
        &'a mut self,
        from: &'a Symbols,
    ) -> impl FnMut(TraceId, Option<NameId>) -> (Path, usize) + 'a {
        let mut methods = vec![None; from.method_count()];
        let mut classes = Map::default();
        let mut stable_class = move |id: NameId, into: &mut Symbols| {
            *classes.entry(id).or_insert_with(|| into.intern_name(&without(&CLASS_NUMBERING, from.name(id))))
        };
        let mut stack = Vec::new();
        move |trace, class| {
            let into = &mut self.symbols;
            stack.clear();
            for &frame in from.frames_of(trace) {
                let id = from.frame(frame).method;
                stack.push(*methods[id.index()].get_or_insert_with(|| {
                    let method = from.method(id);
                    let method = Method {
                        class: stable_class(method.class, into),
                        name: into.intern_name(&stable_method_name(
                            from.name(method.class),
                            from.name(method.name),
                        )),
                        descriptor: into.intern_name(""),
                        source_file: None,
                    };
                    let method = into.intern_method(method);
                    into.intern_frame(Frame { method, line: Line::Unknown })
                }));
            }
            let class = class.map(|class| stable_class(class, into));
            ((self.symbols.intern_stack(&stack), class), self.row(&stack, class))
        }
    }

    /// A site is a class, the method that allocated or locked it and, if that is the JDK's, its nearest other caller.
    /// Native memory goes by the native method and its caller, and by the C function only on a thread with no Java.
    /// By whole stacks, one change would be spread over many rows and show in none.
    pub fn row(&mut self, stack: &[FrameId], class: Option<NameId>) -> usize {
        let symbols = &self.symbols;
        let stack = symbols.holding_frames(stack);
        let method = |frame| symbols.frame(frame).method;
        let (innermost, stack) = match symbols.split_at_java(stack) {
            (Some(function), outer) if class.is_some() => match outer.split_first() {
                Some((&first, callers)) => (Some(first), callers),
                None => (Some(function), outer),
            },
            _ => (stack.first().copied(), stack),
        };
        let is_own = |&frame: &FrameId| !is_jdk_class(symbols.name(symbols.method(method(frame)).class));
        let caller =
            class.and_then(|_| stack.iter().copied().find(is_own)).filter(|&own| Some(own) != innermost);
        *self.row_numbers.entry(RowKey { class, innermost, caller }).or_insert_with(|| {
            let name_of = |frame| symbols.qualified_name(method(frame));
            let mut name = innermost.map_or_else(|| names::UNKNOWN.to_owned(), name_of);
            if let Some(class) = class {
                name = format!("{} in {name}", symbols.name(class));
            }
            if let Some(caller) = caller {
                name = format!("{name} from {}", name_of(caller));
            }
            self.rows.insert_full(name).0
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generated_classes_lose_their_numbers_and_others_keep_them() {
        for (given, expected) in [
            ("a.B$$Lambda$1.471910020", "a.B$$Lambda"),
            ("a.B$$Lambda$14.0x0000000800c03000", "a.B$$Lambda"),
            ("a.B$$Lambda.0x00007f3a94000a00[]", "a.B$$Lambda[]"),
            ("a.B$$Lambda$7.00000000F04A3C20", "a.B$$Lambda"),
            ("java.lang.invoke.LambdaForm$MH+0x0000000800c0a400", "java.lang.invoke.LambdaForm$MH"),
            ("jdk.proxy2.$Proxy17", "jdk.proxy.$Proxy"),
            ("com.sun.proxy.$Proxy3", "com.sun.proxy.$Proxy"),
            ("sun.reflect.GeneratedMethodAccessor12", "sun.reflect.GeneratedMethodAccessor"),
            ("a.B$$EnhancerBySpringCGLIB$$5f3c1a2b", "a.B$$EnhancerBySpringCGLIB"),
            ("a.B$HibernateProxy$Zx81kQ", "a.B$HibernateProxy"),
            ("a.B$$anonfun$run$2", "a.B$$anonfun$run"),
            ("user$work$named__179$iter__180__184$fn__185", "user$work$named$iter$fn"),
            ("user$eval150$fn__151$G__141__156", "user$eval$fn$G"),
            ("A$_work_closure1$_closure3", "A$_work_closure$_closure"),
            ("A$_lam_lambda2", "A$_lam_lambda"),
            ("Script12$_run_closure2", "Script$_run_closure"),
            ("Script_cc55b63d175ac21c40d212dd35f9bb4a", "Script"),
            ("script1277203249807", "script"),
            ("AbstractList2_groovyProxy", "AbstractList_groovyProxy"),
            ("org.jruby.gen.InterfaceImpl516631794", "org.jruby.gen.InterfaceImpl"),
            ("org.jruby.gen.R_1129828360", "org.jruby.gen.R"),
            ("rubyjit.A$$b_652566213d0cb31c8b444e96975325b8b8be385d1975012498", "rubyjit.A$$b"),
            ("jnr.posix.LinuxLibC$jnr$ffi$0", "jnr.posix.LinuxLibC$jnr$ffi"),
            (
                "a.GeneratedClass$GeneratedIteratorForCodegenStage12",
                "a.GeneratedClass$GeneratedIteratorForCodegenStage",
            ),
            ("StreamExecCalc$56", "StreamExecCalc"),
            (
                "org.apache.drill.exec.test.generated.CopierGen1",
                "org.apache.drill.exec.test.generated.CopierGen",
            ),
            ("org.jruby.RubyArray$INVOKER$i$0$0$each", "org.jruby.RubyArray$INVOKER$i$0$0$each"),
            ("a.Script1", "a.Script1"),
            ("a.v2.Base64$1", "a.v2.Base64$1"),
            ("scala.Tuple2", "scala.Tuple2"),
        ] {
            assert_eq!(without(&CLASS_NUMBERING, given), expected);
        }
    }

    #[test]
    fn generated_methods_lose_their_numbers_and_others_keep_them() {
        for (given, expected) in [
            ("lambda$run$12", "lambda$run"),
            ("lambda$add$3", "lambda$add"),
            ("lambda$main$5f3c1a2b$1", "lambda$main"),
            ("$anonfun$run$2$adapted", "$anonfun$run$adapted"),
            ("run$lambda-3", "run$lambda"),
            ("access$100", "access"),
            ("RUBY$method$hot?$2", "RUBY$method$hot?"),
            ("RUBY$block$run$8", "RUBY$block$run"),
            ("RUBY$method$run$7$__VARARGS__", "RUBY$method$run$__VARARGS__"),
            ("invokeOther12:each", "invokeOther:each"),
            ("sha256", "sha256"),
            ("step_2", "step_2"),
        ] {
            assert_eq!(stable_method_name("a.B", given), expected);
        }
        let spark = "org.apache.spark.sql.catalyst.expressions.GeneratedClass$SpecificUnsafeProjection";
        for (class, given, expected) in [
            (spark, "writeFields_0_12$", "writeFields$"),
            ("StreamExecCalc$56", "processElement_split2", "processElement_split"),
            ("<native>", "libzstd-jni-1.5.6-#.so", "libzstd-jni-#.so"),
            ("<native>", "libz.so.1.3", "libz.so"),
            ("<native>", "crc32_z", "crc32_z"),
        ] {
            assert_eq!(stable_method_name(class, given), expected);
        }
    }
}
