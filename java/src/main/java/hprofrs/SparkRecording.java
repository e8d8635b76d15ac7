package hprofrs;

import java.io.File;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/**
 * The profile of one JVM. The agent writes it to a local folder, from where a thread of ours sends what is new. Only that
 * thread meets the store, and nobody waits for it without a deadline.
 */
final class SparkRecording {
    /** With the agent's second, it leaves five for the store, of the ten by which a profile may lag. */
    private static final long PERIOD_MILLIS = 4000;
    /** At the exit, a store that is known to be in trouble gets this part of the time. */
    private static final int SHORT_PATIENCE_DIVISOR = 5;
    private static final long LAST_TRIES_MILLIS = 200;
    private static final long HANGS_AFTER_MILLIS = 30_000;
    /** Every write ends with a new sequence number, so this much tells a file that has grown from one that was rewritten. */
    private static final int TAIL_BYTES = 256;

    private final SparkSettings settings;
    private final File folder;
    private final CountDownLatch isEnding = new CountDownLatch(1);
    private final CountDownLatch isStopped = new CountDownLatch(1);
    private final CountDownLatch isOver = new CountDownLatch(1);
    /** By file name. */
    private final Map<String, Sent> sent = new HashMap<>();
    private volatile boolean isFailing;
    private volatile long roundStartNanos = System.nanoTime();
    private volatile long deadlineNanos;
    private boolean hasGivenUp;

    private static final class Sent {
        final long length;
        final byte[] tail;

        Sent(FileChannel file, long length) throws IOException {
            this.length = length;
            tail = SparkStore.read(file, Math.max(0, length - TAIL_BYTES), length);
        }

        boolean isStartOf(FileChannel file, long size) throws IOException {
            return length <= size && Arrays.equals(tail, new Sent(file, length).tail);
        }
    }

    /** Starts the profile, in a new folder within the first of {@code places} that allows one. */
    SparkRecording(SparkSettings settings, String executor, String... places) {
        this.settings = settings;
        folder = createFolder(places);
        String name = executor.equals("driver") ? executor : "executor-" + executor;
        try {
            Profiler.start(settings.optionsFor(new File(folder, SparkText.fileName(name) + "-@time@.hprof").getPath()));
        } catch (IllegalArgumentException badOption) {
            deleteFolder();
            throw new IllegalArgumentException(SparkSettings.OPTIONS + ": " + badOption.getMessage());
        } catch (RuntimeException refusal) {
            deleteFolder();
            throw refusal;
        }
        Agent.note(SparkNote.fact("executor", executor));
    }

    private static File createFolder(String... places) {
        String failure = "its path has a comma";
        for (String place : places) {
            try {
                // The agent's options have no quoting.
                if (!new File(place).getAbsolutePath().contains(",")) {
                    return Files.createTempDirectory(Paths.get(place).toAbsolutePath(), "hprofrs-spark-").toFile();
                }
            } catch (IOException refused) {
                failure = refused.toString();
            }
        }
        throw new IllegalStateException("cannot make a folder in " + String.join(" or ", places) + ": " + failure);
    }

    static void inBackground(String name, Runnable work) {
        Thread thread = new Thread(work, "hprofrs " + name);
        thread.setDaemon(true);
        // Spark's own handler ends the process.
        thread.setUncaughtExceptionHandler((ended, failure) -> SparkLog.warn(name + " has stopped: " + failure));
        thread.start();
    }

    /**
     * @param application is asked before each round for the name of the application's folder, and may not know it yet
     * @param afterwards runs after the last round, whether that succeeded or not
     */
    void sendTo(SparkStore store, Callable<String> application, Runnable afterwards) {
        inBackground("sender", () -> {
            try {
                do {
                    send(store, application, false);
                } while (!isEnding.await(PERIOD_MILLIS, TimeUnit.MILLISECONDS));
                isStopped.await();
                boolean isSent = send(store, application, true);
                while (!isSent && deadlineNanos - System.nanoTime() > 0) {
                    Thread.sleep(LAST_TRIES_MILLIS);
                    isSent = send(store, application, true);
                }
                if (isSent) {
                    deleteFolder();
                }
                afterwards.run();
                isOver.countDown();
                store.close();
            } catch (InterruptedException | IOException ended) {
                isOver.countDown();
            }
        });
    }

    private boolean send(SparkStore store, Callable<String> application, boolean isLast) {
        roundStartNanos = System.nanoTime();
        try {
            String folderName = application.call();
            if (folderName == null) {
                return false;
            }
            File[] files = files();
            for (int at = 0; at < files.length; at++) {
                send(store, folderName, files[at]);
                // The agent has gone on to the next.
                if (at + 1 < files.length && files[at].delete()) {
                    sent.remove(files[at].getName());
                }
            }
            if (isFailing) {
                SparkLog.info(settings.dir + " takes profiles again");
            }
            isFailing = false;
        } catch (Exception | LinkageError | OutOfMemoryError failure) {
            if (!isFailing) {
                SparkLog.warn("cannot write to " + settings.dir + ": " + SparkLog.reason(failure)
                        + (isLast ? "" : "; the job goes on, and so do the attempts"));
            }
            isFailing = true;
        }
        return !isFailing;
    }

    private void send(SparkStore store, String application, File path) throws Exception {
        try (FileChannel file = FileChannel.open(path.toPath())) {
            // After a failure nobody knows what the store has.
            Sent before = sent.remove(path.getName());
            Sent now = new Sent(file, file.size());
            long from = before != null && before.isStartOf(file, now.length) ? before.length : 0;
            if (from < now.length) {
                store.put(application, path.getName(), file, from, now.length);
            }
            sent.put(path.getName(), now);
        }
    }

    /** Oldest first. */
    private File[] files() {
        File[] files = folder.listFiles((parent, name) -> name.endsWith(".hprof") && !name.startsWith("."));
        if (files == null) {
            return new File[0];
        }
        Arrays.sort(files);
        return files;
    }

    private void deleteFolder() {
        Arrays.stream(files()).forEach(File::delete);
        folder.delete();
    }

    /** Begins to finish the profile, and gives the time by which the JVM must be free to go. */
    synchronized long end(Runnable lastNotes) {
        if (isEnding.getCount() > 0) {
            long now = System.nanoTime();
            boolean isInTrouble = isFailing || now - roundStartNanos > TimeUnit.MILLISECONDS.toNanos(HANGS_AFTER_MILLIS);
            long patience = settings.exitTimeoutMillis / (isInTrouble ? SHORT_PATIENCE_DIVISOR : 1);
            deadlineNanos = now + TimeUnit.MILLISECONDS.toNanos(patience);
            isEnding.countDown();
            inBackground("ending", () -> {
                try {
                    lastNotes.run();
                    // The profile covers the application to its end, and was not cut short.
                    Agent.note(SparkNote.fact("ended", "exit"));
                    Profiler.stop();
                } finally {
                    isStopped.countDown();
                }
            });
        }
        return deadlineNanos;
    }

    /** Ends the profile, and waits a while for it to be sent. Any thread may call it, at any time. */
    void finish() {
        awaitUntil(isOver, end(() -> {}));
        synchronized (this) {
            if (!hasGivenUp && folder.exists()) {
                SparkLog.warn("the end of the profile has not reached " + settings.dir + ", and is left in " + folder);
            }
            hasGivenUp = true;
        }
    }

    static void awaitUntil(CountDownLatch latch, long deadlineNanos) {
        try {
            latch.await(deadlineNanos - System.nanoTime(), TimeUnit.NANOSECONDS);
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        }
    }
}
