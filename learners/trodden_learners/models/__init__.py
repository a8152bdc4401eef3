"""The maths that learners share."""
