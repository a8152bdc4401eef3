from trodden_learners.models.families import FamilyParams as FamilyParams
