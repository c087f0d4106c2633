"""All that several tests use, and the scripts that compare the doctor with dsh. Nothing here is a test."""
