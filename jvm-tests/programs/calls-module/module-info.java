/** Reads nothing but `java.base`. */
module shop {}
