package io.p2pcomm.internal.jit;

import java.lang.annotation.ElementType;
import java.lang.annotation.Target;

/**
 * Has the JIT compiler compile a method once, on its own. Left to itself it inlines the whole engine into each entry point,
 * takes seconds over it, and starts again whenever a call takes a new branch. The JVM has no such hint for libraries, so the
 * build pads the method past the size that is ever inlined; see {@code src/build/java}.
 */
@Target(ElementType.METHOD)
public @interface NotInlined {}
