/** The Java side of hprofrs, a CPU and memory profiler for the JVM. Begin at {@link hprofrs.Profiler}. */
package hprofrs;
