package io.p2pcomm.internal.engine.injection;

import java.io.IOException;
import java.io.InputStream;
import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassHierarchyResolver;
import java.lang.classfile.ClassTransform;
import java.lang.classfile.CodeElement;
import java.lang.classfile.instruction.InvokeDynamicInstruction;
import java.lang.classfile.instruction.InvokeInstruction;
import java.lang.classfile.instruction.LineNumber;
import java.lang.classfile.instruction.NewObjectInstruction;
import java.lang.classfile.instruction.NewPrimitiveArrayInstruction;
import java.lang.classfile.instruction.NewReferenceArrayInstruction;
import java.lang.constant.ClassDesc;
import java.lang.constant.ConstantDescs;
import java.lang.constant.MethodTypeDesc;
import java.util.regex.Pattern;

/**
 * Loads the library anew, with a call to {@link Tripwire#pass} before each step that can throw: every allocation, and every
 * call of a collection, a link or the slots, in the layers from the API down to the TCP link.
 */
final class SteppingLoader extends ClassLoader {
    private static final Pattern STEPPED =
            Pattern.compile("io\\.p2pcomm\\.internal\\.(api|engine|message|transport\\.tcp)\\..*");
    private static final Pattern CALLED_OUT = Pattern.compile("java/util/(stream/)?\\w+|io/p2pcomm/internal/"
            + "(transport/(Link|Poller|SharedRing|shm/SlotRings)|engine/local/\\w+|message/(Shortcut|Inbound))");
    private static final ClassDesc TRIPWIRE = ClassDesc.of(Tripwire.class.getName());
    private static final MethodTypeDesc TAKES_STRING =
            MethodTypeDesc.of(ConstantDescs.CD_void, ConstantDescs.CD_String);

    SteppingLoader() {
        super(SteppingLoader.class.getClassLoader());
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        if (!name.startsWith("io.p2pcomm.") || name.equals(Tripwire.class.getName())) {
            return super.loadClass(name, resolve);
        }
        synchronized (getClassLoadingLock(name)) {
            Class<?> loaded = findLoadedClass(name);
            return loaded != null ? loaded : define(name);
        }
    }

    private Class<?> define(String name) throws ClassNotFoundException {
        try (InputStream in = getResourceAsStream(name.replace('.', '/') + ".class")) {
            byte[] bytes = in.readAllBytes();
            if (STEPPED.matcher(name).matches() && !name.startsWith(getClass().getPackageName())) {
                bytes = withSteps(name.substring(name.lastIndexOf('.') + 1), bytes);
            }
            return defineClass(name, bytes, 0, bytes.length);
        } catch (IOException e) {
            throw new ClassNotFoundException(name, e);
        }
    }

    private byte[] withSteps(String name, byte[] original) {
        ClassFile files = ClassFile.of(
                ClassFile.ClassHierarchyResolverOption.of(ClassHierarchyResolver.ofResourceParsing(getParent())));
        int[] lineAndCount = new int[2];
        return files.transformClass(
                files.parse(original),
                ClassTransform.transformingMethodBodies(
                        method -> !method.methodName().equalsString("<clinit>"), (code, element) -> {
                            if (element instanceof LineNumber number) {
                                lineAndCount[0] = number.line();
                            } else if (canThrow(element)) {
                                code.ldc(name + ":" + lineAndCount[0] + "#" + lineAndCount[1]++)
                                        .invokestatic(TRIPWIRE, "pass", TAKES_STRING);
                            }
                            code.with(element);
                        }));
    }

    private static boolean canThrow(CodeElement element) {
        return element instanceof NewObjectInstruction
                || element instanceof NewPrimitiveArrayInstruction
                || element instanceof NewReferenceArrayInstruction
                || element instanceof InvokeDynamicInstruction
                || (element instanceof InvokeInstruction call
                        && CALLED_OUT.matcher(call.owner().asInternalName()).matches());
    }
}
