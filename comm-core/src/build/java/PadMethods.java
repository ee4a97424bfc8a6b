import java.io.IOException;
import java.lang.classfile.Attributes;
import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassModel;
import java.lang.classfile.ClassTransform;
import java.lang.classfile.CodeTransform;
import java.lang.classfile.MethodModel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.stream.Stream;
import org.jspecify.annotations.NullMarked;

/**
 * Pads the compiled methods that are marked {@code NotInlined}, in place. A second run changes nothing.
 *
 * <p>Usage: {@code java PadMethods.java FOLDER}, with the folder and its dependencies on the class path.
 */
@NullMarked
public final class PadMethods {
    private static final String NOT_INLINED = "Lio/p2pcomm/internal/memory/NotInlined;";

    /** HotSpot's {@code FreqInlineSize}: it inlines no method with more bytes of code. */
    private static final int INLINE_LIMIT = 325;

    private PadMethods() {}

    public static void main(String[] args) throws IOException {
        Path folder = Path.of(args[0]);
        ClassFile classFiles = ClassFile.of();
        try (Stream<Path> files = Files.walk(folder)) {
            for (Path file :
                    files.filter(each -> each.toString().endsWith(".class")).toList()) {
                ClassModel model = classFiles.parse(file);
                if (model.methods().stream().anyMatch(PadMethods::needsPadding)) {
                    Path padded = Files.write(
                            folder.resolveSibling("class.partial"), classFiles.transformClass(model, padding()));
                    Files.move(padded, file, StandardCopyOption.ATOMIC_MOVE);
                }
            }
        }
    }

    private static boolean needsPadding(MethodModel method) {
        boolean marked = method.findAttribute(Attributes.runtimeInvisibleAnnotations()).stream()
                .flatMap(attribute -> attribute.annotations().stream())
                .anyMatch(annotation -> annotation.className().equalsString(NOT_INLINED));
        return marked && method.findAttribute(Attributes.code()).orElseThrow().codeLength() <= INLINE_LIMIT;
    }

    /** The padding comes after the last instruction, so it never runs. */
    private static ClassTransform padding() {
        return ClassTransform.transformingMethodBodies(PadMethods::needsPadding, CodeTransform.endHandler(code -> {
            for (int i = 0; i < INLINE_LIMIT; i++) {
                code.nop();
            }
            code.athrow();
        }));
    }
}
