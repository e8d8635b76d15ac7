//! Rewrites classes, for the modes that JVMTI has no cheap event for.
//!
//! It begins by retransforming all that is loaded, so VMInit, `delay=` and an attach are the same to it.

mod dormancy;
mod helpers;
mod omissions;
mod pools;

use std::marker::PhantomData;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use hprofrs_bytecode::assembler::Signature;
use hprofrs_bytecode::{ClassFile, Helper, Probes, dormant_helper};

use crate::context::Context;
use crate::jvmti::rewriting::{Hooked, is_helper};
use crate::jvmti::{self, Capability, Event, Jvm, Jvmti, Object};
use dormancy::{Dormant, Marks};
pub use helpers::get as helper_class;
pub use omissions::Omissions;

/// Each batch stops the program for a moment.
const CLASSES_PER_BATCH: usize = 1024;
/// How often a session may retransform a class: two modes each put probes in and take them out.
const PASSES_PER_SESSION: usize = 4;
/// In each pass. A try that finds no memory has cost the program full collections.
const TRIES_WITHOUT_MEMORY: u32 = 5;
const REST_WITHOUT_MEMORY: Duration = Duration::from_millis(500);

pub struct Rewriter<L: ?Sized> {
    context: &'static Context,
    jvmti: Jvmti,
    helper: Helper,
    recipe: OnceLock<Option<String>>,
    /// Otherwise class loaders alone are changed, to find the helper.
    is_probing: AtomicBool,
    is_going_dormant: AtomicBool,
    pub omissions: Omissions,
    listener: PhantomData<fn(&L)>,
}

struct Loaded<'frame> {
    object: Object<'frame>,
    name: String,
    is_loader: bool,
}

impl<L: ?Sized + Hooked> Rewriter<L> {
    pub fn new(context: &'static Context, mode: &'static str, helper: Helper) -> Result<Self, String> {
        let jvmti = L::subscription().environment(context.jvmti.vm())?;
        jvmti
            .add_capability(Capability::RetransformClasses)
            .map_err(|error| format!("{mode} cannot work here, since it must rewrite classes: {error}"))?;
        Ok(Self {
            context,
            jvmti,
            helper,
            recipe: OnceLock::new(),
            is_going_dormant: AtomicBool::new(false),
            is_probing: AtomicBool::new(false),
            omissions: Omissions::new(mode),
            listener: PhantomData,
        })
    }

    /// Connects `listener` to the class that the probes will call. `generate` makes that from its number.
    pub fn connect(
        &self,
        jvm: Jvm<'_>,
        listener: &'static L,
        generate: impl Fn(u32) -> hprofrs_bytecode::Result<Vec<u8>>,
    ) -> Result<(), String> {
        L::subscription().hook(self.jvmti.vm(), listener)?;
        helpers::define::<L>(jvm, self.helper, generate)?;
        if self.is_dormant() {
            self.retransform_helper(jvm)?;
        }
        Ok(())
    }

    /// Whether the probes of an earlier session are still in the classes.
    pub fn is_dormant(&self) -> bool {
        dormancy::is_dormant(self.helper)
    }

    /// Does nothing before the helper is defined.
    pub fn call_helper(&self, jvm: Jvm<'_>, method: Signature<'_>, argument: i32) -> jvmti::Result<()> {
        helpers::get(self.helper)
            .map_or(Ok(()), |helper| jvm.call_with_int(helper.class.object(), method, argument))
    }

    /// Passes every class to the listener from now on, and at once those that are loaded and wanted, by their Java
    /// names. Two sessions with one `recipe` give a class the same probes; with none, those cannot lie dormant.
    pub fn begin(
        &self,
        jvm: Jvm<'_>,
        recipe: Option<String>,
        is_wanted: impl Fn(&str) -> bool,
    ) -> jvmti::Result<()> {
        let dormant = dormancy::replace(self.helper, None);
        let was_dormant = dormant.is_some();
        let inherited = dormant.filter(|dormant| Some(&dormant.recipe) == recipe.as_ref());
        let resumes = inherited.map(|dormant| self.omissions.inherit(dormant.omissions)).is_some();
        self.recipe.get_or_init(|| recipe);
        self.jvmti.enable(Event::ClassFileLoadHook)?;
        // Outside the frames of the classes, which must not nest, or `-Xcheck:jni` would find too many references.
        let marks = was_dormant.then(|| Marks::new(jvm.in_environment(self.jvmti))).flatten();
        let mark = |class: &Loaded<'_>| marks.as_ref()?.is_intact(class.object);
        let is_ready = |class: &Loaded<'_>| resumes && mark(class) == Some(true);
        if self.context.starts_late() {
            // The program runs meanwhile, and no probe may come before its loader can find the helper.
            self.with_classes(jvm, |jvm, classes| {
                self.retransform(jvm, classes.iter().filter(|class| class.is_loader && !is_ready(class)))
            })??;
        }
        self.is_probing.store(true, SeqCst);
        self.with_classes(jvm, |jvm, classes| {
            let is_due = |class: &&Loaded<'_>| {
                !is_ready(class) && (class.is_loader || is_wanted(&class.name) || mark(class).is_some())
            };
            // What is left out has a warning.
            let _ = self.retransform(jvm, classes.iter().filter(is_due));
            marks.iter().for_each(|marks| classes.iter().for_each(|class| marks.clear(class.object)));
        })
    }

    /// Takes the probes out again, or leaves them dormant. A method that is running keeps its own, so loaders still
    /// find the helper.
    pub fn end(&self, is_wanted: impl Fn(&str) -> bool) {
        let is_probed = |class: &&Loaded<'_>| class.is_loader || is_wanted(&class.name);
        let end = |jvm: Jvm<'_>| {
            // A class that gets a mark must have probes, so until then they still go in.
            let is_dormant =
                dormancy::is_due(self.jvmti, self.helper) && self.go_dormant(jvm, is_probed).is_some();
            self.is_probing.store(false, SeqCst);
            if !is_dormant {
                let _ =
                    self.with_classes(jvm, |jvm, all| self.retransform(jvm, all.iter().filter(is_probed)));
            }
        };
        if self.is_probing.load(SeqCst) {
            self.jvmti.on_current_thread(end);
        }
        L::subscription().cancel();
        self.omissions.take();
    }

    fn go_dormant(&self, jvm: Jvm<'_>, is_probed: impl Fn(&&Loaded<'_>) -> bool) -> Option<()> {
        let (recipe, marks) = (self.recipe.get()?.clone()?, Marks::new(jvm.in_environment(self.jvmti))?);
        let marked = self.with_classes(jvm, |_, all| {
            all.iter().filter(is_probed).try_for_each(|class| marks.set(class.object))
        });
        marked.flatten().ok()?;
        self.is_going_dormant.store(true, SeqCst);
        self.retransform_helper(jvm).ok()?;
        dormancy::replace(self.helper, Some(Dormant { recipe, omissions: self.omissions.take() }));
        Some(())
    }

    fn retransform_helper(&self, jvm: Jvm<'_>) -> jvmti::Result<()> {
        let helper = helpers::get(self.helper).map(|helper| helper.class.object());
        jvm.in_environment(self.jvmti).retransform(helper.as_slice())
    }

    /// For the listener's hook.
    pub fn rewrite(&self, class: &[u8], probes: Probes<'_>) -> Option<Vec<u8>> {
        let rewritten = self.insert_probes(class, probes);
        let must_hand_back = pools::note(rewritten.as_deref().unwrap_or(class));
        rewritten.or_else(|| must_hand_back.then(|| class.to_vec()))
    }

    fn insert_probes(&self, class: &[u8], probes: Probes<'_>) -> Option<Vec<u8>> {
        let name = ClassFile::name_in(class);
        if name.is_some_and(is_helper) {
            let is_own = name == helper_name(self.helper).map(str::as_bytes);
            return (is_own && self.is_going_dormant.load(SeqCst)).then(|| dormant_helper(class).ok())?;
        }
        let probes = if self.is_probing.load(SeqCst) { probes } else { Probes::LoadersOnly };
        let rewritten = hprofrs_bytecode::rewrite(class, helper_name(self.helper)?, probes)
            .inspect_err(|error| self.omissions.add_class(name.unwrap_or(b"?"), &error.to_string()))
            .ok()?;
        for (method, error) in rewritten.left_alone {
            self.omissions.add_method(method, &error.to_string());
        }
        rewritten.bytes
    }

    /// Runs `work` on the classes that can be retransformed.
    fn with_classes<T>(
        &self,
        jvm: Jvm<'_>,
        work: impl FnOnce(Jvm<'_>, &[Loaded<'_>]) -> T,
    ) -> jvmti::Result<T> {
        jvm.in_environment(self.jvmti).local_frame(|jvm| {
            let loader = jvm.boot_class(c"java/lang/ClassLoader")?;
            let describe = |object| {
                let name = jvm.class_signature(object).ok()?.java_name();
                let is_fit =
                    !(is_helper(name.as_bytes()) || is_anonymous(&name)) && jvm.is_modifiable(object);
                is_fit.then(|| Loaded { object, name, is_loader: jvm.is_subclass(object, loader) })
            };
            let classes = Vec::from_iter(jvm.loaded_classes()?.into_iter().filter_map(describe));
            pools::forget_all_but(classes.iter().map(|class| &*class.name));
            Ok(work(jvm, &classes))
        })?
    }

    /// It fails only if it has given up for lack of memory.
    fn retransform<'a>(
        &self,
        jvm: Jvm<'_>,
        classes: impl Iterator<Item = &'a Loaded<'a>>,
    ) -> jvmti::Result<()> {
        let is_probing = self.is_probing.load(SeqCst);
        let has_room = |class: &&Loaded<'_>| {
            // Probes go in only where they can come out again.
            let has_room = pools::has_room(&class.name, if is_probing { PASSES_PER_SESSION } else { 1 });
            if is_probing && !has_room {
                self.omissions.add_class(class.name.as_bytes(), "rewritten as often as the JVM can bear");
            }
            has_room
        };
        let classes = Vec::from_iter(classes.filter(has_room).map(|class| class.object));
        dormancy::count_retransformed(classes.len());
        let mut tries = TRIES_WITHOUT_MEMORY;
        pools::count_pass(|| {
            classes
                .chunks(CLASSES_PER_BATCH)
                .for_each(|batch| self.retransform_batch(jvm, batch, &mut tries));
        });
        if tries > 0 { Ok(()) } else { Err(jvmti::Error::out_of_memory("rewriting classes")) }
    }

    /// One class that the JVM refuses, such as one that cannot be linked, fails its whole batch.
    fn retransform_batch(&self, jvm: Jvm<'_>, classes: &[Object<'_>], tries: &mut u32) {
        let leave_out = |reason| {
            for &class in classes {
                let name = jvm.class_signature(class).map(|signature| signature.java_name());
                self.omissions.add_class(name.unwrap_or_default().as_bytes(), reason);
            }
        };
        if *tries == 0 {
            return leave_out("since the JVM had no memory for rewriting");
        }
        match jvm.retransform(classes) {
            Ok(()) => {}
            Err(error) if error.is_out_of_memory() => {
                *tries -= 1;
                std::thread::sleep(REST_WITHOUT_MEMORY);
                self.retransform_batch(jvm, classes, tries);
            }
            Err(_) if classes.len() == 1 => leave_out("refused by the JVM for rewriting"),
            Err(_) => {
                classes
                    .chunks(classes.len().div_ceil(2))
                    .for_each(|half| self.retransform_batch(jvm, half, tries));
            }
        }
    }
}

/// `None` before the helper is defined.
pub fn helper_name(helper: Helper) -> Option<&'static str> {
    helpers::get(helper).map(|helper| &*helper.name)
}

/// Before JDK 11, HotSpot offers to retransform the classes of lambdas and method handles, and breaks on them
/// (JDK-8145964). Their names end in a number, as no other's can.
fn is_anonymous(java_name: &str) -> bool {
    java_name.rsplit('.').next().is_some_and(|last| last.starts_with(|letter: char| letter.is_ascii_digit()))
}
