package io.p2pcomm.compatibility;

/**
 * One line of the contract with users. A later version may offer more than a release did, and demand less.
 *
 * @param subject a type or a command
 * @param demanded whether users have to supply this, as with an abstract method or a required option
 */
record Term(String subject, boolean demanded, String detail) {
    static Term offers(String subject, String detail) {
        return new Term(subject, false, detail);
    }

    static Term demands(String subject, String detail) {
        return new Term(subject, true, detail);
    }

    static Term parse(String line) {
        String[] parts = line.split(" ", 3);
        return new Term(parts[0], parts[1].equals("demands"), parts[2]);
    }

    @Override
    public String toString() {
        return subject + (demanded ? " demands " : " offers ") + detail;
    }
}
